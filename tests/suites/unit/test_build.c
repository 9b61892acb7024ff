// Builders' canonical forms and refusals, the order of a sorted graph, and its hash.
#include "graph/query.h"
#include "passes/hash.h"
#include "tests/suites/unit/graph_fixture.h"

#include <math.h>

static const struct window three_by_three = {
    {3, 3}, {1, 1}, {1, 1}, {{1, 0}, {1, 0}}, {{1, 0}, {1, 0}}};

START_TEST(identity_maps_vanish)
{
    struct node *x = new_input(EXTENTS(2, 1, 3));
    struct size none[3] = {0};
    ck_assert_ptr_eq(ir_reshape(graph, ir_reshape(graph, x, EXTENTS(6)), x->shape), x);
    ck_assert_ptr_eq(
        ir_transpose(graph, ir_transpose(graph, x, (int[]){2, 0, 1}), (int[]){1, 2, 0}), x);
    ck_assert_ptr_eq(ir_slice(graph, ir_slice(graph, x, 2, 2, 3, -1), 2, 2, 3, -1), x);
    ck_assert_ptr_eq(ir_broadcast(graph, x, x->shape), x);
    ck_assert_ptr_eq(ir_pad(graph, x, none, none, ir_real(graph, DTYPE_F32, 1)), x);
    ck_assert_ptr_eq(ir_reduce(graph, SCALAR_ADD, x, 2), x);
    ck_assert_ptr_eq(ir_cast(graph, x, DTYPE_F32), x);
    ck_assert_ptr_eq(ir_concat(graph, (struct node *[]){counting(EXTENTS(0, 1, 3), 0), x}, 2, 0),
                     x);
}
END_TEST

START_TEST(views_merge)
{
    struct node *x = new_input(EXTENTS(10, 1, 6));
    ck_assert_ptr_eq(
        ir_reshape(graph, ir_reshape(graph, x, EXTENTS(60)), EXTENTS(4, 15))->inputs[0], x);
    ck_assert_int_eq(ir_transpose(graph, x, (int[]){1, 0, 2})->primitive, PRIM_RESHAPE);

    struct node *odd = ir_reshape(graph, ir_slice(graph, x, 0, 1, 5, 2), EXTENTS(5, 6));
    struct node *y = ir_transpose(graph, ir_slice(graph, odd, 0, 4, 2, -3), (int[]){1, 0});
    assert_shape(y, "6x2");
    ck_assert_ptr_eq(y->inputs[0], x);
    ck_assert_mem_eq(y->strided.from, ((int[MAX_RANK]){1, -1, 0}), sizeof y->strided.from);
    for (int axis = 0; axis < MAX_RANK; axis++)
        ck_assert(size_is(y->strided.start[axis], axis ? 0 : 9));
    ck_assert_mem_eq(y->strided.step, ((int64_t[MAX_RANK]){-6, 0, 1}), sizeof y->strided.step);
}
END_TEST

START_TEST(a_broadcast_is_one_map_and_comes_last)
{
    struct node *a = new_input(EXTENTS(2, 2, 1)), *b = new_input(EXTENTS(1, 2, 2, 1));
    assert_shape(ir_binary(graph, SCALAR_MUL, a, b), "1x2x2x1");

    struct node *row = new_input(EXTENTS(3)), *wide = ir_broadcast(graph, row, EXTENTS(4, 5, 3));
    struct node *sum = ir_binary(graph, SCALAR_ADD, wide, new_input(EXTENTS(5, 1)));
    assert_shape(sum, "4x5x3");
    ck_assert_int_eq(sum->primitive, PRIM_STRIDED);
    assert_shape(sum->inputs[0], "1x5x3");
    assert_shape(sum->inputs[0]->inputs[0], "1x5x3");
    ck_assert_ptr_eq(sum->inputs[0]->inputs[0]->inputs[0], row);
}
END_TEST

START_TEST(literals_stay_literals)
{
    struct node *threes = ir_broadcast(graph, ir_integer(graph, DTYPE_I8, 3), EXTENTS(2, 6));
    struct node *product = ir_binary(graph, SCALAR_MUL, ir_reshape(graph, threes, EXTENTS(3, 4)),
                                     ir_integer(graph, DTYPE_I8, 100));
    assert_shape(product, "3x4");
    ck_assert_int_eq(product->inputs[0]->primitive, PRIM_LITERAL);
    ck_assert(node_is_number(product, 44));
    ck_assert(node_is_number(ir_real(graph, DTYPE_F16, 2049), 2048));
    ck_assert(!node_is_number(ir_real(graph, DTYPE_F32, -0.0), 0));
}
END_TEST

START_TEST(nothing_computes_on_empty_tensors)
{
    struct node *x = new_input(EXTENTS(2, 0)), *image = new_input(EXTENTS(1, 0, 2, 1));
    struct window padded = {{1, 1}, {1, 1}, {1, 1}, {{1, 0}, {0, 0}}, {{0, 0}, {0, 0}}};
    ck_assert_int_eq(ir_unary(graph, SCALAR_EXP, x)->primitive, PRIM_WEIGHT);
    assert_values(ir_reduce(graph, SCALAR_MUL, x, 2), 1, 1);
    assert_values(ir_reduce(graph, SCALAR_MAX, x, 3), -INFINITY);
    assert_values(ir_reduce(graph, SCALAR_MIN, ir_cast(graph, x, DTYPE_I8), 3), 127);
    assert_values(
        ir_pad(graph, x, EXTENTS(0, 1).dims, EXTENTS(0, 0).dims, ir_real(graph, DTYPE_F32, 7)), 7,
        7);
    assert_values(
        ir_matmul(graph, ir_reshape(graph, x, EXTENTS(1, 2, 0)), new_input(EXTENTS(1, 0, 1))), 0,
        0);
    assert_values(ir_conv(graph, image, counting(EXTENTS(1, 1, 1, 1), 5), &padded, 1, METHOD_ANY),
                  0, 0);
    assert_values(ir_pool(graph, image, POOL_MAX, &padded, SIZE(1), SIZE(2)), -INFINITY, -INFINITY);
    assert_values(ir_gather(graph, x, EXTENTS(2), &(struct gather_map){{0, -1}},
                            (struct node *[]){INTS(EXTENTS(2), 0, 1)}),
                  0, 0);
}
END_TEST

START_TEST(mistakes_are_named)
{
    struct node *x = new_input(EXTENTS(2, 3)), *image = new_input(EXTENTS(1, 4, 4, 3));
    struct node *whole = ir_cast(graph, x, DTYPE_I32);
    assert_refused(ir_binary(graph, SCALAR_ADD, x, new_input(EXTENTS(4))), ERROR_INVALID_GRAPH,
                   "2x3 and 4");
    assert_refused(ir_binary(graph, SCALAR_ADD, x, whole), ERROR_INVALID_GRAPH,
                   "float32 and int32");
    assert_refused(ir_unary(graph, SCALAR_EXP, whole), ERROR_INVALID_GRAPH,
                   "exp does not take int32");
    assert_refused(ir_transpose(graph, x, (int[]){1, 1}), ERROR_INVALID_GRAPH, "twice");
    assert_refused(ir_concat(graph, (struct node *[]){x, image}, 2, 0), ERROR_INVALID_GRAPH,
                   "2x3 and 1x4x4x3");
    assert_refused(
        ir_conv(graph, image, counting(EXTENTS(2, 4, 3, 3), 0), &three_by_three, 1, METHOD_ANY),
        ERROR_INVALID_GRAPH, "3 channels");
    // The first failure's message survives the calls around it.
    assert_refused(ir_softmax(graph, ir_reshape(graph, x, EXTENTS(5)), 1), ERROR_INVALID_GRAPH,
                   "2x3 to 5");
}
END_TEST

START_TEST(huge_numbers_do_not_overflow)
{
    struct node *x = new_input(EXTENTS(4)), *image = new_input(EXTENTS(1, 4, 4, 1));
    struct size huge[] = {SIZE(INT64_MAX)};
    struct window window = three_by_three;
    window.dilation[0] = INT32_MAX;
    assert_refused(new_input(EXTENTS(1 << 16, 1 << 15)), ERROR_LIMIT_EXCEEDED, "2^31");
    assert_refused(new_input(EXTENTS(0, INT64_MAX)), ERROR_LIMIT_EXCEEDED, "2^31");
    assert_refused(new_input(EXTENTS(-1)), ERROR_INVALID_GRAPH, "negative");
    assert_refused(ir_slice(graph, x, 0, 1, 3, INT64_MIN), ERROR_INVALID_GRAPH, "within");
    assert_refused(ir_pad(graph, x, huge, huge, ir_real(graph, DTYPE_F32, 0)), ERROR_LIMIT_EXCEEDED,
                   "padding");
    assert_refused(ir_pool(graph, image, POOL_MAX, &window, SIZE(1), SIZE(1)), ERROR_LIMIT_EXCEEDED,
                   "dilated");
    assert_shape(ir_slice(graph, x, 0, 3, 1, INT64_MAX), "1");
}
END_TEST

START_TEST(sorting_drops_dead_nodes_and_counts_users)
{
    struct node *x = new_input(EXTENTS(2)), *unused = new_input(EXTENTS(2));
    ir_unary(graph, SCALAR_LOG, x);
    struct node *late = ir_unary(graph, SCALAR_SIN, x), *early = ir_unary(graph, SCALAR_EXP, x);
    struct node *sum = ir_binary(graph, SCALAR_ADD, early, late);
    graph_add_output(graph, "sum", sum);
    graph_add_output(graph, "early", early);
    graph_sort(graph);
    struct node *expected[] = {x, unused, early, late, sum};
    ck_assert_int_eq(graph->nodes.count, 5);
    ck_assert_mem_eq(graph->nodes.items, expected, sizeof expected);
    ck_assert(x->users == 2 && unused->users == 0 && early->users == 2 && sum->users == 1);
}
END_TEST

struct variant {
    float weight, literal;
    bool reordered, half;
    int64_t stride;
};

static struct digest hash_of(struct variant variant)
{
    graph = graph_new(graph->arena, graph->error);
    struct window window = three_by_three;
    window.stride[0] += variant.stride;
    struct node *scale = variant.reordered ? ir_real(graph, DTYPE_F32, variant.literal) : NULL;
    struct node *x = ir_input(graph, variant.reordered ? "a" : "b", DTYPE_F32, EXTENTS(1, 1, 4, 1));
    struct node *y =
        ir_conv(graph, x, counting(EXTENTS(1, 1, 3, 3), variant.weight), &window, 1, METHOD_ANY);
    if (variant.reordered)
        ir_unary(graph, SCALAR_EXP, y);
    else
        scale = ir_real(graph, DTYPE_F32, variant.literal);
    graph_add_output(graph, "y", ir_binary(graph, SCALAR_MUL, y, scale));
    graph_sort(graph);
    return graph_hash(graph, variant.half ? PRECISION_F16 : PRECISION_F32, false);
}

START_TEST(the_hash_follows_structure_alone)
{
    struct digest base = hash_of((struct variant){0}), unfused = graph_hash(graph, false, true);
    struct digest same = hash_of((struct variant){.weight = 5, .reordered = true});
    ck_assert_str_eq(base.hex, same.hex);
    struct digest others[] = {unfused, hash_of((struct variant){.literal = 2}),
                              hash_of((struct variant){.half = true}),
                              hash_of((struct variant){.stride = 1})};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ck_assert_str_ne(base.hex, others[i].hex);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("build");
    TCase *tcase = graph_case(suite, "build");
    tcase_add_test(tcase, identity_maps_vanish);
    tcase_add_test(tcase, views_merge);
    tcase_add_test(tcase, a_broadcast_is_one_map_and_comes_last);
    tcase_add_test(tcase, literals_stay_literals);
    tcase_add_test(tcase, nothing_computes_on_empty_tensors);
    tcase_add_test(tcase, mistakes_are_named);
    tcase_add_test(tcase, huge_numbers_do_not_overflow);
    tcase_add_test(tcase, sorting_drops_dead_nodes_and_counts_users);
    tcase_add_test(tcase, the_hash_follows_structure_alone);
    return suite;
}
