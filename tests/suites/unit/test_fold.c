// Constant nodes on the host.
#include "tests/suites/unit/graph_fixture.h"

#include <math.h>
#include <string.h>

START_TEST(integers_are_exact_and_wrap)
{
    struct node *a = LONGS(EXTENTS(5), INT64_MAX, INT64_MIN, -7, 7, (1LL << 53) + 1);
    struct node *b = LONGS(EXTENTS(5), 1, -1, 2, 0, 2);
    assert_longs(ir_binary(graph, SCALAR_ADD, a, b), INT64_MIN, INT64_MAX, -5, 7, (1LL << 53) + 3);
    assert_longs(ir_binary(graph, SCALAR_DIV, a, b), INT64_MAX, INT64_MIN, -3, 0, 1LL << 52);
    assert_longs(ir_binary(graph, SCALAR_REM, a, b), 0, 0, -1, 0, 1);
    assert_longs(ir_binary(graph, SCALAR_LESS, a, b), 0, 1, 1, 0, 0);
    assert_longs(ir_cast(graph, a, DTYPE_U8), 255, 0, 249, 7, 1);
    assert_longs(ir_binary(graph, SCALAR_POW, LONGS(EXTENTS(5), 3, 2, -1, -1, 0),
                           LONGS(EXTENTS(5), 39, -1, -3, -2, -1)),
                 4052555153018976267, 0, -1, 1, 0);
}
END_TEST

START_TEST(floats_follow_the_primitives)
{
    struct node *x = FLOATS(EXTENTS(5), NAN, 2.5F, -3.5F, 1e30F, -0.25F),
                *one = ir_real(graph, DTYPE_F32, 1);
    assert_longs(ir_cast(graph, x, DTYPE_I8), 0, 2, -3, 127, 0);
    assert_longs(ir_cast(graph, x, DTYPE_I64), 0, 2, -3, INT64_MAX, 0);
    assert_longs(ir_cast(graph, x, DTYPE_BOOL), 1, 1, 1, 1, 1);
    assert_values(ir_unary(graph, SCALAR_ROUND, x), NAN, 2, -4, 1e30F, 0);
    assert_values(ir_binary(graph, SCALAR_MIN, one, x), NAN, 1, -3.5, 1, -0.25);
    assert_values(ir_binary(graph, SCALAR_SUB, one, x), NAN, -1.5, 4.5, -1e30F, 1.25);
    assert_values(ir_select(graph, ir_binary(graph, SCALAR_LESS, x, one), x, one), 1, 1, -3.5, 1,
                  -0.25);
    struct node *precise = ir_weight(graph, DTYPE_F64, EXTENTS(1), (double[]){0x1p-40});
    assert_values(ir_binary(graph, SCALAR_ADD, precise, ir_real(graph, DTYPE_F64, 1)), 1 + 0x1p-40);
}
END_TEST

START_TEST(half_casts_round_and_half_sums_do_not_overflow)
{
    struct node *x = ir_cast(graph, FLOATS(EXTENTS(4), 40001, 40001, 40001, 40001), DTYPE_F16);
    assert_values(x, 40000, 40000, 40000, 40000);
    struct node *sum = ir_reduce(graph, SCALAR_ADD, x, 1);
    struct node *mean = ir_binary(graph, SCALAR_DIV, sum, ir_real(graph, DTYPE_F16, 4));
    ck_assert_int_eq(*(const uint16_t *)fold_value(graph, mean), 0x78e2);
    assert_values(ir_concat(graph, (struct node *[]){ir_slice(graph, x, 0, 0, 1, 1), sum}, 2, 0),
                  40000, 160000);
}
END_TEST

// Every half, the midpoint after it, and the floats on either side of that.
START_TEST(vector_half_conversions_match_the_scalar_ones)
{
    enum { HALVES = 1 << 16, FLOATS = 4 * HALVES };
    uint16_t *halves = arena_new(test_arena(), uint16_t, FLOATS);
    float *floats = arena_new(test_arena(), float, FLOATS);
    for (int i = 0; i < HALVES; i++)
        halves[i] = (uint16_t)i;
    ck_assert(fold_into(ir_weight(graph, DTYPE_F16, EXTENTS(HALVES), halves), DTYPE_F32, floats,
                        graph->error));
    for (int i = 0; i < HALVES; i++) {
        float value = half_to_float(halves[i]), next = half_to_float((uint16_t)(i + 1));
        if (floats[i] != value && !(isnan(floats[i]) && isnan(value)))
            ck_abort_msg("half %#x became %a", i, floats[i]);
        float middle = isinf(next) ? copysignf(65520, value) : (value + next) / 2;
        floats[HALVES + i] = middle;
        floats[2 * HALVES + i] = nextafterf(middle, INFINITY);
        floats[3 * HALVES + i] = nextafterf(middle, -INFINITY);
    }
    ck_assert(fold_into(ir_weight(graph, DTYPE_F32, EXTENTS(FLOATS), floats), DTYPE_F16, halves,
                        graph->error));
    for (int i = 0; i < FLOATS; i++)
        if (halves[i] != half_from_double(floats[i]))
            ck_abort_msg("%a became half %#x", floats[i], halves[i]);
}
END_TEST

START_TEST(index_maps_move_elements)
{
    struct node *x = counting(EXTENTS(2, 3), 1), *turned = ir_transpose(graph, x, (int[]){1, 0});
    assert_values(ir_reshape(graph, turned, EXTENTS(2, 3)), 1, 4, 2, 5, 3, 6);
    assert_values(ir_slice(graph, x, 1, 2, 2, -2), 3, 1, 6, 4);
    assert_values(ir_reshape(graph, ir_broadcast(graph, counting(EXTENTS(2), 1), EXTENTS(3, 2)),
                             EXTENTS(2, 3)),
                  1, 2, 1, 2, 1, 2);
    assert_values(
        ir_pad(graph, x, EXTENTS(1, 0).dims, EXTENTS(0, 1).dims, ir_real(graph, DTYPE_F32, 9)), 9,
        9, 9, 9, 1, 2, 3, 9, 4, 5, 6, 9);
    assert_values(ir_concat(graph, (struct node *[]){turned, counting(EXTENTS(3, 1), 7)}, 2, 1), 1,
                  4, 7, 2, 5, 8, 3, 6, 9);
    assert_longs(ir_iota(graph, SIZE(3)), 0, 1, 2);
}
END_TEST

START_TEST(indices_out_of_range_read_zero_and_write_nothing)
{
    struct node *x = counting(EXTENTS(2, 3), 1), *columns = LONGS(EXTENTS(4), 2, -1, 1LL << 32, 0);
    assert_values(ir_gather(graph, x, EXTENTS(2, 4), &(struct gather_map){{0, -1}}, &columns), 3, 0,
                  0, 1, 6, 0, 0, 4);
    struct node *rows = INTS(EXTENTS(4), 1, 2, -1, 1), *updates = counting(EXTENTS(4, 3), 10);
    assert_values(ir_scatter(graph, x, rows, updates, NULL), 1, 2, 3, 19, 20, 21);
    assert_values(ir_scatter(graph, x, rows, updates, &(enum scalar_op){SCALAR_ADD}), 1, 2, 3, 33,
                  36, 39);
}
END_TEST

START_TEST(reductions_sums_and_rankings)
{
    struct node *x = counting(EXTENTS(2, 3, 2), 1),
                *scores = FLOATS(EXTENTS(1, 5, 1), 2, NAN, 5, 2, -1);
    assert_values(ir_reduce(graph, SCALAR_ADD, x, 5), 18, 26, 34);
    assert_values(ir_reduce(graph, SCALAR_MUL, x, 2), 15, 48, 693, 960);
    assert_values(ir_reduce(graph, SCALAR_MAX, scores, 2), NAN);
    assert_values(ir_cumsum(graph, x), 1, 2, 4, 6, 9, 12, 7, 8, 16, 18, 27, 30);
    assert_longs(ir_topk(graph, scores, SIZE(4), true), 1, 2, 0, 3);
    assert_longs(ir_topk(graph, scores, SIZE(5), false), 4, 0, 3, 2, 1);
    assert_values(ir_softmax(graph, FLOATS(EXTENTS(3), 1000, -INFINITY, 1000), 1), 0.5, 0, 0.5);
}
END_TEST

START_TEST(pools_count_the_right_taps)
{
    struct node *x = counting(EXTENTS(1, 1, 4, 1), 3);
    // The last window passes the padding, as in ceil mode.
    struct window window = {{1, 3}, {1, 2}, {1, 1}, {{0, 0}, {1, 0}}, {{0, 0}, {1, 0}}};
    assert_values(ir_pool(graph, x, POOL_MAX, &window, SIZE(1), SIZE(3)), 4, 6, 6);
    assert_values(ir_pool(graph, x, POOL_AVERAGE, &window, SIZE(1), SIZE(3)), 3.5, 5, 6);
    assert_values(ir_pool(graph, x, POOL_AVERAGE_PADDED, &window, SIZE(1), SIZE(3)), 7.0F / 3, 5,
                  3);
}
END_TEST

START_TEST(convolutions_and_products)
{
    struct window dilated = {{1, 2}, {1, 1}, {1, 2}, {{0, 0}, {1, 0}}, {{0, 0}, {0, 0}}};
    struct node *weights = FLOATS(EXTENTS(2, 1, 1, 2), 1, 10, -1, 100);
    assert_values(
        ir_conv(graph, counting(EXTENTS(1, 1, 3, 2), 1), weights, &dilated, 2, METHOD_ANY), 30, 400,
        51, 598);
    assert_values(ir_matmul(graph, counting(EXTENTS(2, 1, 2), 1), counting(EXTENTS(2, 2, 2), 1)), 7,
                  10, 43, 50);
    assert_longs(ir_matmul(graph, LONGS(EXTENTS(1, 2, 2), 1LL << 60, 1, 2, 3),
                           LONGS(EXTENTS(1, 2, 1), 1, 1)),
                 (1LL << 60) + 1, 5);
}
END_TEST

START_TEST(vector_products_match_integer_ones)
{
    static const int64_t sizes[][2] = {{6, 531}, {531, 6}};
    struct node *a = counting(EXTENTS(2, sizes[_i][0], 9), -40);
    struct node *b =
        ir_transpose(graph, counting(EXTENTS(2, sizes[_i][1], 9), -70), (int[]){0, 2, 1});
    struct node *exact =
        ir_matmul(graph, ir_cast(graph, a, DTYPE_I64), ir_cast(graph, b, DTYPE_I64));
    check_longs(__LINE__, ir_matmul(graph, a, b), fold_value(graph, exact),
                (size_t)typical_count(exact));
}
END_TEST

START_TEST(packing_covers_partial_tiles_of_unaligned_weights)
{
    enum { OUTPUTS = 75, BLOCK = 70, DEPTH = 19, TAPS = 9, COUNT = OUTPUTS * DEPTH * TAPS };
    struct extents shape = EXTENTS(OUTPUTS, DEPTH, TAPS);
    char *bytes = arena_new(test_arena(), char, 4 * COUNT + 1);
    memcpy(bytes + 1, counting(shape, 1)->data, sizeof(float[COUNT]));
    struct node *raw = ir_weight(graph, DTYPE_F32, shape, bytes + 1);
    struct node *scaled = ir_binary(graph, SCALAR_MUL, raw, counting(EXTENTS(OUTPUTS, 1, 1), 1));
    struct node *blocks = ir_reshape(graph, ir_pad_to_multiple(graph, scaled, 0, BLOCK),
                                     EXTENTS(2, BLOCK, DEPTH, TAPS));
    const float *packed = fold_value(graph, ir_transpose(graph, blocks, (int[]){0, 3, 2, 1}));
    for (int i = 0; i < 2 * BLOCK * DEPTH * TAPS; i++) {
        int output = i / (BLOCK * DEPTH * TAPS) * BLOCK + i % BLOCK;
        int source = (output * DEPTH + i / BLOCK % DEPTH) * TAPS + i / (BLOCK * DEPTH) % TAPS;
        if (packed[i] != (float)(output < OUTPUTS ? (source + 1) * (output + 1) : 0))
            ck_abort_msg("element %d is %g", i, packed[i]);
    }
    ck_assert_int_eq((uintptr_t)fold_value(graph, raw) % sizeof(float), 0);
}
END_TEST

START_TEST(an_input_does_not_fold)
{
    ck_assert_ptr_null(fold_value(graph, ir_unary(graph, SCALAR_NEG, new_input(EXTENTS(2)))));
    ck_assert_int_eq(graph->error->code, ERROR_INTERNAL);
}
END_TEST

START_TEST(a_long_chain_folds_and_sorts)
{
    struct node *one = LONGS(EXTENTS(1), 1), *total = one;
    for (int i = 0; i < 100000; i++)
        total = ir_binary(graph, SCALAR_ADD, total, one);
    graph_add_output(graph, "total", total);
    graph_sort(graph);
    ck_assert_int_eq(total->id, 100000);
    assert_longs(total, 100001);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fold");
    TCase *tcase = graph_case(suite, "fold");
    tcase_add_test(tcase, integers_are_exact_and_wrap);
    tcase_add_test(tcase, floats_follow_the_primitives);
    tcase_add_test(tcase, half_casts_round_and_half_sums_do_not_overflow);
    tcase_add_test(tcase, vector_half_conversions_match_the_scalar_ones);
    tcase_add_test(tcase, index_maps_move_elements);
    tcase_add_test(tcase, indices_out_of_range_read_zero_and_write_nothing);
    tcase_add_test(tcase, reductions_sums_and_rankings);
    tcase_add_test(tcase, pools_count_the_right_taps);
    tcase_add_test(tcase, convolutions_and_products);
    tcase_add_loop_test(tcase, vector_products_match_integer_ones, 0, 2);
    tcase_add_test(tcase, packing_covers_partial_tiles_of_unaligned_weights);
    tcase_add_test(tcase, an_input_does_not_fold);
    tcase_add_test(tcase, a_long_chain_folds_and_sorts);
    return suite;
}
