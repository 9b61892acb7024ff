// Symbolic indices keep their value through every simplification.
#include "graph/sizes/classes.h"
#include "passes/position.h"
#include "tests/tools/support/support.h"

enum { VARIABLES = 3, EXPRESSIONS = 40 };

static const char *const names[VARIABLES] = {"a", "b", "c"};

static int64_t draw(uint32_t *state, int64_t count)
{
    *state = *state * 1664525U + 1013904223U;
    return (*state >> 8) % count;
}

// Two open dimensions, and values for them that are not their examples.
struct open_sizes {
    struct size of[2];
    int64_t point[3];
};

static struct open_sizes draw_open_sizes(uint32_t *state)
{
    struct sizes *sizes = sizes_new(test_arena());
    struct open_sizes open = {0};
    for (int i = 0; i < 2; i++) {
        open.of[i] = add_dimension(sizes, (struct dimension){0, i, "n", ROLE_CACHE, 50, 50})->self;
        open.point[i + 1] = 1 + draw(state, 9);
    }
    decide_ranges(sizes);
    return open;
}

static struct size draw_size(uint32_t *state, const struct open_sizes *open, int64_t most)
{
    struct size size = SIZE(1 + draw(state, most));
    for (int i = 0; open && i < 2; i++)
        size = draw(state, 3) ? size : size_mul(size, open->of[i]);
    return size;
}

static int64_t value_of(struct size size, const struct open_sizes *open)
{
    return open ? size_at(size, open->point) : size.literal;
}

static int64_t evaluate(const struct index *index, const int64_t *values,
                        const struct open_sizes *open)
{
    int64_t sum = value_of(index->constant, open);
    for (int i = 0; i < index->term_count; i++) {
        const struct atom *atom = index->terms[i].atom;
        int64_t value =
            atom->name ? values[atom->name[0] - 'a'] : evaluate(atom->dividend, values, open);
        if (!atom->name) {
            ck_assert_int_ge(value, 0);
            int64_t divisor = value_of(atom->divisor, open);
            value = atom->kind == ATOM_QUOTIENT ? value / divisor : value % divisor;
        }
        sum += value_of(index->terms[i].factor, open) * value;
    }
    return sum;
}

struct sample {
    const struct index *index;
    int64_t value;
};

static struct sample combine(struct index_context *context, uint32_t *state,
                             const struct open_sizes *open, struct sample a, struct sample b)
{
    struct size size = draw_size(state, open, 12), less = size_sub(size, 2);
    int64_t number = value_of(size, open), kind = draw(state, 4);
    if (kind == 0 && size_least(a.index->min) >= 0)
        return (struct sample){index_quotient(context, a.index, size), a.value / number};
    if (kind == 1 && size_least(a.index->min) >= 0)
        return (struct sample){index_remainder(context, a.index, size), a.value % number};
    if (kind == 2)
        return (struct sample){index_offset(context, a.index, less), a.value + number - 2};
    struct position both = {{a.index, b.index}};
    return (struct sample){index_dot(context, &both, EXTENTS(less, 1).dims, 2),
                           (number - 2) * a.value + b.value};
}

static void check_expressions(uint32_t seed, const struct open_sizes *open, int count)
{
    struct index_context context = index_context(test_arena());
    uint32_t state = seed;
    int64_t values[VARIABLES];
    struct sample samples[EXPRESSIONS];
    for (int i = 0; i < VARIABLES; i++) {
        struct size extent = draw_size(&state, open, i == 0 ? 200 : 8);
        values[i] = draw(&state, value_of(extent, open));
        samples[i] = (struct sample){index_variable(&context, names[i], extent, 0), values[i]};
    }
    for (int i = VARIABLES; i < count; i++) {
        struct sample a = samples[draw(&state, i)], b = samples[draw(&state, i)];
        struct sample made = samples[i] = combine(&context, &state, open, a, b);
        if (evaluate(made.index, values, open) != made.value ||
            made.value < value_of(made.index->min, open) ||
            made.value > value_of(made.index->max, open))
            ck_abort_msg("expression %d of seed %u is wrong", i, seed);
    }
}

START_TEST(random_expressions_keep_their_value_and_range)
{
    for (uint32_t seed = 0; seed < 500; seed++)
        check_expressions(seed, NULL, EXPRESSIONS);
}
END_TEST

START_TEST(so_do_those_over_open_sizes)
{
    for (uint32_t seed = 0; seed < 500; seed++) {
        struct open_sizes open = draw_open_sizes(&(uint32_t){~seed});
        check_expressions(seed, &open, EXPRESSIONS / 2);
    }
}
END_TEST

START_TEST(a_reshape_of_dense_memory_needs_no_division)
{
    struct index_context context = index_context(test_arena());
    struct extents from = EXTENTS(2, 35, 12), to = EXTENTS(10, 7, 3, 4);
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
    struct size step;
    ck_assert(index_split_lane(&context, index_remainder(&context, flat, 24), &first, &step));
    ck_assert_int_eq(step.literal, 1);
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
    tcase_add_test(tcase, so_do_those_over_open_sizes);
    tcase_add_test(tcase, a_reshape_of_dense_memory_needs_no_division);
    tcase_add_test(tcase, lanes_stay_together_inside_a_multiple_of_their_width);
    suite_add_tcase(suite, tcase);
    return suite;
}
