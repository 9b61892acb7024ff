// Symbolic indices keep their value through every simplification.
#include "passes/position.h"
#include "tests/tools/support/support.h"

enum { VARIABLES = 3, EXPRESSIONS = 40 };

static const char *const names[VARIABLES] = {"a", "b", "c"};

static int64_t draw(uint32_t *state, int64_t count)
{
    *state = *state * 1664525U + 1013904223U;
    return (*state >> 8) % count;
}

static int64_t evaluate(const struct index *index, const int64_t *values)
{
    int64_t sum = index->constant;
    for (int i = 0; i < index->term_count; i++) {
        const struct atom *atom = index->terms[i].atom;
        int64_t value = atom->name ? values[atom->name[0] - 'a'] : evaluate(atom->dividend, values);
        if (!atom->name) {
            ck_assert_int_ge(value, 0);
            value = atom->kind == ATOM_QUOTIENT ? value / atom->divisor : value % atom->divisor;
        }
        sum += index->terms[i].factor * value;
    }
    return sum;
}

struct sample {
    const struct index *index;
    int64_t value;
};

static struct sample combine(struct index_context *context, uint32_t *state, struct sample a,
                             struct sample b)
{
    int64_t number = 1 + draw(state, 12), kind = draw(state, 4);
    if (kind == 0 && a.index->min >= 0)
        return (struct sample){index_quotient(context, a.index, number), a.value / number};
    if (kind == 1 && a.index->min >= 0)
        return (struct sample){index_remainder(context, a.index, number), a.value % number};
    if (kind == 2)
        return (struct sample){index_offset(context, a.index, number - 2), a.value + number - 2};
    struct position both = {{a.index, b.index}};
    return (struct sample){index_dot(context, &both, (int64_t[]){number - 2, 1}, 2),
                           (number - 2) * a.value + b.value};
}

START_TEST(random_expressions_keep_their_value_and_range)
{
    for (uint32_t seed = 0; seed < 500; seed++) {
        struct index_context context = index_context(test_arena());
        uint32_t state = seed;
        int64_t values[VARIABLES];
        struct sample samples[EXPRESSIONS];
        for (int i = 0; i < VARIABLES; i++) {
            int64_t extent = 1 + draw(&state, i == 0 ? 200 : 8);
            values[i] = draw(&state, extent);
            samples[i] = (struct sample){index_variable(&context, names[i], extent, 0), values[i]};
        }
        for (int i = VARIABLES; i < EXPRESSIONS; i++) {
            struct sample a = samples[draw(&state, i)], b = samples[draw(&state, i)];
            struct sample made = samples[i] = combine(&context, &state, a, b);
            if (evaluate(made.index, values) != made.value || made.value < made.index->min ||
                made.value > made.index->max)
                ck_abort_msg("expression %d of seed %u is wrong", i, seed);
        }
    }
}
END_TEST

START_TEST(a_reshape_of_dense_memory_needs_no_division)
{
    struct index_context context = index_context(test_arena());
    struct shape from = SHAPE(2, 35, 12), to = SHAPE(10, 7, 3, 4);
    struct order order = order_row_major();
    struct position position = position_of_variables(&context, &from);
    struct position reshaped = position_reshaped(&context, &position, &from, &to);
    ck_assert_ptr_eq(index_dot(&context, &reshaped, strides_in_order(&to, &order).of, to.rank),
                     index_dot(&context, &position, strides_in_order(&from, &order).of, from.rank));
}
END_TEST

START_TEST(lanes_stay_together_inside_a_multiple_of_their_width)
{
    struct index_context context = index_context(test_arena());
    const struct index *flat =
        index_add(&context, index_lane(&context, "b", 8), 8, index_variable(&context, "a", 90, 0));
    const struct index *first = NULL;
    int64_t step = 0;
    ck_assert(index_split_lane(&context, index_remainder(&context, flat, 24), &first, &step));
    ck_assert_int_eq(step, 1);
    ck_assert_int_eq(index_alignment(first), 8);
    ck_assert(!index_quotient(&context, flat, 24)->has_lane);
    ck_assert(!index_split_lane(&context, index_remainder(&context, flat, 20), &first, &step));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("index");
    TCase *tcase = tcase_create("index");
    tcase_add_test(tcase, random_expressions_keep_their_value_and_range);
    tcase_add_test(tcase, a_reshape_of_dense_memory_needs_no_division);
    tcase_add_test(tcase, lanes_stay_together_inside_a_multiple_of_their_width);
    suite_add_tcase(suite, tcase);
    return suite;
}
