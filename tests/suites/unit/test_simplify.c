// simplify_graph and merge_sibling_products.
#include "graph/query.h"
#include "passes/siblings.h"
#include "passes/simplify.h"
#include "tests/suites/unit/graph_fixture.h"

static const struct window pointwise_window = {
    {1, 1}, {1, 1}, {1, 1}, {{0, 0}, {0, 0}}, {{0, 0}, {0, 0}}};

static struct node *with(enum scalar_op op, struct node *x, double value)
{
    return ir_binary(graph, op, x, ir_real(graph, x->dtype, value));
}

static struct node *join(struct node *a, struct node *b, int axis)
{
    return ir_concat(graph, (struct node *[]){a, b}, 2, axis);
}

static struct node *output(int index)
{
    return graph->outputs.items[index].node;
}

static struct node *simplified(struct node *node)
{
    graph->outputs.count = 0;
    graph_add_output(graph, "y", node);
    graph_sort(graph);
    ck_assert_msg(simplify_graph(graph), "%s", graph->error->message);
    return output(0);
}

// Turns the graph's input into a weight that holds 1, 2, 3..., so that its outputs fold.
static void feed(struct node *x)
{
    x->data = counting(x->shape, 1)->data;
    x->primitive = PRIM_WEIGHT;
}

START_TEST(equal_expressions_merge_but_equal_weights_do_not)
{
    struct node *x = new_input(EXTENTS(2));
    struct node *twice = simplified(join(with(SCALAR_ADD, x, 3), with(SCALAR_ADD, x, 3), 0));
    ck_assert_ptr_eq(twice->inputs[0], twice->inputs[1]);
    struct node *apart = simplified(join(with(SCALAR_ADD, x, 3), with(SCALAR_ADD, x, 4), 0));
    ck_assert_ptr_ne(apart->inputs[0], apart->inputs[1]);
    simplified(join(counting(EXTENTS(2), 0), counting(EXTENTS(2), 0), 0));
    ck_assert_int_eq(count_primitives(PRIM_WEIGHT), 2);
}
END_TEST

START_TEST(only_exact_identities_go)
{
    struct node *x = new_input(EXTENTS(2, 3)), *turned = ir_transpose(graph, x, (int[]){1, 0});
    ck_assert_ptr_eq(simplified(ir_transpose(graph, with(SCALAR_MUL, turned, 1), (int[]){1, 0})),
                     x);
    ck_assert_ptr_eq(simplified(with(SCALAR_SUB, x, 0)), x);
    ck_assert_ptr_ne(simplified(with(SCALAR_ADD, x, 0)), x);
    ck_assert_ptr_ne(simplified(ir_binary(graph, SCALAR_SUB, ir_real(graph, DTYPE_F32, 0), x)), x);
    ck_assert_ptr_ne(simplified(ir_binary(graph, SCALAR_DIV, ir_real(graph, DTYPE_F32, 1), x)), x);
    ck_assert_int_eq(simplified(with(SCALAR_DIV, x, 3))->op, SCALAR_DIV);
    ck_assert(node_is_number(simplified(with(SCALAR_DIV, x, -8))->inputs[1], -0.125));
    struct node *square = simplified(with(SCALAR_POW, x, 2));
    ck_assert(square->op == SCALAR_MUL && square->inputs[0] == x && square->inputs[1] == x);
}
END_TEST

static struct node *padded_conv(struct node *x, int axis, double fill)
{
    struct size before[4] = {0}, after[4] = {0};
    before[axis] = SIZE(1);
    after[axis] = SIZE(2);
    struct node *pad = ir_pad(graph, x, before, after, ir_real(graph, DTYPE_F32, fill));
    struct node *weights = counting(EXTENTS(1, pad->shape.dims[1], 1, 1), 1);
    return ir_conv(graph, ir_transpose(graph, pad, (int[]){0, 2, 3, 1}), weights, &pointwise_window,
                   1, METHOD_ANY);
}

START_TEST(zero_padding_joins_a_convolution)
{
    struct node *x = new_input(EXTENTS(1, 2, 1, 2));
    simplified(padded_conv(x, 3, 1));
    ck_assert_int_eq(count_primitives(PRIM_PAD), 1);
    simplified(padded_conv(x, 1, 0));
    ck_assert_int_eq(count_primitives(PRIM_PAD), 1);
    struct node *taller = simplified(padded_conv(x, 2, 0));
    ck_assert_int_eq(count_primitives(PRIM_PAD), 0);
    feed(x);
    assert_values(taller, 0, 0, 7, 10, 0, 0, 0, 0);
}
END_TEST

START_TEST(adjacent_slices_rejoin)
{
    struct node *x = new_input(EXTENTS(4, 2)), *turned = ir_transpose(graph, x, (int[]){1, 0});
    ck_assert_ptr_eq(
        simplified(join(ir_slice(graph, x, 0, 0, 1, 1), ir_slice(graph, x, 0, 1, 3, 1), 0)), x);
    struct node *halves = simplified(
        join(ir_slice(graph, turned, 1, 1, 2, 1), ir_slice(graph, turned, 1, 3, 1, 1), 1));
    ck_assert_int_eq(halves->primitive, PRIM_STRIDED);
    struct node *across =
        simplified(join(ir_slice(graph, x, 0, 0, 2, 1), ir_slice(graph, x, 0, 2, 2, 1), 1));
    struct node *swapped =
        simplified(join(ir_slice(graph, x, 0, 2, 2, 1), ir_slice(graph, x, 0, 0, 2, 1), 0));
    feed(x);
    assert_values(halves, 3, 5, 7, 4, 6, 8);
    assert_values(across, 1, 2, 5, 6, 3, 4, 7, 8);
    assert_values(swapped, 5, 6, 7, 8, 1, 2, 3, 4);
}
END_TEST

START_TEST(a_chain_of_concats_becomes_one)
{
    struct node *x = new_input(EXTENTS(1)), *chain = x;
    for (int i = 0; i < 100000; i++)
        chain = join(chain, x, 0);
    ck_assert_int_eq(simplified(chain)->input_count, 100001);
    ck_assert_int_eq(graph->nodes.count, 2);
}
END_TEST

START_TEST(a_literal_index_is_a_slice)
{
    struct node *x = new_input(EXTENTS(2, 3));
    struct gather_map map = {{0, -1}};
    struct node *indices[] = {ir_integer(graph, DTYPE_I64, 2), ir_integer(graph, DTYPE_I64, 3)};
    struct node *column = ir_gather(graph, x, EXTENTS(2), &map, &indices[0]);
    ck_assert(node_is_number(simplified(ir_gather(graph, x, EXTENTS(2), &map, &indices[1])), 0));
    column = simplified(column);
    ck_assert_int_eq(column->primitive, PRIM_STRIDED);
    feed(x);
    assert_values(column, 3, 6);
}
END_TEST

static void merge(struct node *const *outputs, int count)
{
    for (int i = 0; i < count; i++)
        graph_add_output(graph, "y", outputs[i]);
    graph_sort(graph);
    ck_assert_msg(simplify_graph(graph) && merge_sibling_products(graph), "%s",
                  graph->error->message);
}

static struct node *projection(struct node *x, int64_t width, float first)
{
    struct node *product = ir_matmul(graph, ir_reshape(graph, x, EXTENTS(1, 2, 2)),
                                     counting(EXTENTS(1, 2, width), first));
    return ir_reshape(graph, product, EXTENTS(2, 1, width));
}

START_TEST(projections_merge_with_their_biases)
{
    struct node *x = new_input(EXTENTS(2, 1, 2));
    struct node *q = ir_binary(graph, SCALAR_ADD, counting(EXTENTS(2), 100), projection(x, 2, 1));
    struct node *v = ir_binary(graph, SCALAR_ADD, projection(x, 1, -1), counting(EXTENTS(1), 50));
    merge((struct node *[]){with(SCALAR_MUL, q, 3), projection(x, 2, 5), v}, 3);
    ck_assert_int_eq(count_primitives(PRIM_MATMUL), 1);
    ck_assert_int_eq(count_primitives(PRIM_POINTWISE), 2);
    feed(x);
    assert_values(output(0), 321, 333, 345, 369);
    assert_values(output(1), 19, 22, 43, 50);
    assert_values(output(2), 49, 47);
    assert_shape(output(1), "2x1x2");
}
END_TEST

static struct node *activated_conv(struct node *x, float first, double floor)
{
    struct node *y =
        ir_conv(graph, x, counting(EXTENTS(2, 2, 1, 1), first), &pointwise_window, 1, METHOD_ANY);
    return ir_binary(graph, SCALAR_MUL, y, with(SCALAR_MAX, y, floor));
}

START_TEST(convolutions_merge_where_activations_match)
{
    struct node *x = new_input(EXTENTS(1, 1, 1, 2));
    merge((struct node *[]){activated_conv(x, -2, 0), activated_conv(x, -2, 1),
                            activated_conv(x, 1, 0)},
          3);
    ck_assert_int_eq(count_primitives(PRIM_CONV), 2);
    ck_assert_int_eq(count_primitives(PRIM_POINTWISE), 4);
    feed(x);
    assert_values(output(0), 0, 4);
    assert_values(output(1), -4, 4);
    assert_values(output(2), 25, 121);
}
END_TEST

START_TEST(weights_given_at_run_time_stay_apart)
{
    struct node *x = new_input(EXTENTS(1, 2, 2));
    merge((struct node *[]){ir_matmul(graph, x, new_input(x->shape)),
                            ir_matmul(graph, x, counting(x->shape, 0))},
          2);
    ck_assert_int_eq(count_primitives(PRIM_MATMUL), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simplify");
    TCase *tcase = graph_case(suite, "simplify");
    tcase_add_test(tcase, equal_expressions_merge_but_equal_weights_do_not);
    tcase_add_test(tcase, only_exact_identities_go);
    tcase_add_test(tcase, zero_padding_joins_a_convolution);
    tcase_add_test(tcase, adjacent_slices_rejoin);
    tcase_add_test(tcase, a_chain_of_concats_becomes_one);
    tcase_add_test(tcase, a_literal_index_is_a_slice);
    tcase_add_test(tcase, projections_merge_with_their_biases);
    tcase_add_test(tcase, convolutions_merge_where_activations_match);
    tcase_add_test(tcase, weights_given_at_run_time_stay_apart);
    return suite;
}
