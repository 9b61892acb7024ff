// Open sizes keep their values, and their conditions tell which runs a plan suits.
#include "base/util.h"
#include "codegen/open_fields.h"
#include "graph/sizes/classes.h"
#include "graph/sizes/conditions.h"
#include "graph/sizes/describe.h"
#include "ops/lower.h"
#include "tests/tools/support/support.h"

enum { DIMENSIONS = 3, EXPRESSIONS = 24 };

static int64_t draw(uint32_t *state, int64_t count)
{
    *state = *state * 1664525U + 1013904223U;
    return (*state >> 8) % count;
}

static struct sizes *with_examples(int64_t a, int64_t b, int64_t c)
{
    static const char *const names[] = {"a", "b", "c"};
    const int64_t examples[] = {a, b, c};
    struct sizes *sizes = sizes_new(test_arena());
    for (int i = 0; i < DIMENSIONS; i++)
        add_dimension(sizes, (struct dimension){0, i, names[i], ROLE_LENGTH, examples[i], 1});
    decide_ranges(sizes);
    return sizes;
}

static struct size dimension(const struct sizes *sizes, int number)
{
    return symbol_size(sizes->symbols.items[number]);
}

struct sample {
    struct size size;
    int64_t value;
};

static struct sample combine(uint32_t *state, struct sample a, struct sample b)
{
    int64_t kind = draw(state, 8);
    bool divides = size_least(b.size) > 0;
    if (kind == 0 && llabs(a.value) < 1000 && llabs(b.value) < 1000)
        return (struct sample){size_mul(a.size, b.size), a.value * b.value};
    if (kind == 1 && divides)
        return (struct sample){size_div(a.size, b.size), floor_div(a.value, b.value)};
    if (kind == 2 && divides)
        return (struct sample){size_mod(a.size, b.size),
                               a.value - floor_div(a.value, b.value) * b.value};
    if (kind == 3)
        return (struct sample){size_min(a.size, b.size), min64(a.value, b.value)};
    if (kind == 4)
        return (struct sample){size_max(a.size, b.size), max64(a.value, b.value)};
    return kind == 5 ? (struct sample){size_sub(a.size, b.size), a.value - b.value}
                     : (struct sample){size_add(a.size, b.size), a.value + b.value};
}

// As an executor finds it.
static int64_t value_in_a_run(const struct sizes *sizes, struct size size,
                              const struct shape *shape)
{
    struct open_fields fields = {.arena = test_arena()};
    struct plan plan = {.arena_bytes = set_field(&fields, FIELD_ARENA_BYTES, 0, 0, size)};
    condition_list conditions = conditions_on_inputs(test_arena(), sizes);
    plan.sizes = compile_sizes(&fields, &conditions);
    ck_assert(plan_accepts(&plan, shape));
    plan_resize(&plan, shape);
    return plan.arena_bytes;
}

START_TEST(random_expressions_keep_their_value_and_range)
{
    for (uint32_t seed = 0; seed < 300; seed++) {
        uint32_t state = seed;
        struct sizes *sizes = with_examples(64, 64, 64);
        struct shape run = {.rank = DIMENSIONS};
        struct sample samples[EXPRESSIONS];
        for (int i = 0; i < DIMENSIONS; i++) {
            run.dims[i] = 2 + draw(&state, i ? 40 : 4000);
            samples[i] = (struct sample){dimension(sizes, i), run.dims[i]};
        }
        for (int i = DIMENSIONS; i < EXPRESSIONS; i++) {
            int64_t number = 1 + draw(&state, 8);
            struct sample a = samples[draw(&state, i)], b = samples[draw(&state, i)];
            struct sample made = samples[i] =
                combine(&state, a, draw(&state, 2) ? b : (struct sample){SIZE(number), number});
            if (value_in_a_run(sizes, made.size, &run) != made.value ||
                made.value < size_least(made.size) || made.value > size_most(made.size))
                ck_abort_msg("seed %u: %s is wrong", seed, size_text(test_arena(), made.size));
        }
    }
}
END_TEST

START_TEST(strides_in_a_chain_are_one_stride)
{
    struct size height = dimension(with_examples(64, 2, 2), 0), extent = height;
    for (int layer = 0; layer < 5; layer++)
        extent = size_add(size_div(size_sub(extent, 1), 2), 1);
    ck_assert(size_is(extent, size_ceil_div(height, 32)));
}
END_TEST

static bool accepts(const struct sizes *sizes, struct shape run)
{
    condition_list conditions = conditions_on_inputs(test_arena(), sizes);
    struct plan plan = {
        .sizes = compile_sizes(&(struct open_fields){.arena = test_arena()}, &conditions)};
    return plan_accepts(&plan, &run);
}

START_TEST(a_decision_becomes_a_condition_whichever_way_it_falls)
{
    struct sizes *sizes = with_examples(10, 20, 30);
    ck_assert(decide_at_most(dimension(sizes, 0), 12));
    ck_assert(!decide_at_most(dimension(sizes, 1), 12));
    ck_assert(!decide_equal(dimension(sizes, 1), dimension(sizes, 2)));
    ck_assert(accepts(sizes, SHAPE(12, 13, 14)));
    ck_assert(!accepts(sizes, SHAPE(13, 13, 14)));
    ck_assert(!accepts(sizes, SHAPE(12, 12, 14)));
    ck_assert(!accepts(sizes, SHAPE(12, 14, 14)));
    ck_assert(!accepts(sizes, SHAPE(12, 13, INT64_MAX)));
}
END_TEST

START_TEST(an_equality_replaces_the_dimension_that_is_a_sum)
{
    struct sizes *sizes = with_examples(30, 10, 20);
    ck_assert(
        decide_equal(size_add(dimension(sizes, 1), dimension(sizes, 2)), dimension(sizes, 0)));
    ck_assert(sizes->is_stale);
    start_again(sizes);
    decide_ranges(sizes);
    ck_assert_str_eq(describe_conditions(test_arena(), sizes).items[0], "a = c + b");
    ck_assert(accepts(sizes, SHAPE(8000, 4000, 4000)));
    ck_assert(!accepts(sizes, SHAPE(31, 10, 20)));
}
END_TEST

#define NODE(op, inputs, output) "{'op':'" op "','inputs':[" inputs "],'outputs':['" output "']},"
#define NUMBER(n) "{'name':'" #n "','dtype':'int64','shape':[1],'data':[" #n "]}"

// Each makes 'more' from a length 'n' or its negative, to reach a multiple of 8.
static const struct {
    const char *nodes;
    bool rounds_up;
} paddings[] = {
    {NODE("Mod", "'n','8'", "r") NODE("Sub", "'8','r'", "left") NODE("Mod", "'left','8'", "more"),
     true},
    {NODE("Mod", "'-n','8'", "more"), true},
    {NODE("Div", "'n','8'", "q") NODE("Mul", "'q','8'", "all") NODE("Sub", "'all','n'", "more"),
     false},
    {NODE("Div", "'-n','8'", "q") NODE("Mod", "'-n','8'", "r") NODE("Equal", "'r','0'", "exact")
         NODE("Where", "'exact','0','1'", "step") NODE("Sub", "'step','q'", "up")
             NODE("Mul", "'up','8'", "all") NODE("Sub", "'all','n'", "more"),
     true},
};

START_TEST(padding_to_a_multiple_takes_one_plan)
{
    struct lower_request request = {
        .document = test_document(
            "{'inputs':[{'name':'x','dtype':'float32','shape':['n']}],'constants':[%s],'nodes':[%s%"
            "s"
            "{'op':'Concat','inputs':['0','more'],'outputs':['pads'],'attrs':{'axis':0}},"
            "{'op':'Pad','inputs':['x','pads'],'outputs':['y']}],'outputs':['y']}",
            NUMBER(0) "," NUMBER(1) "," NUMBER(8),
            NODE("Shape", "'x'", "n") NODE("Neg", "'n'", "-n"), paddings[_i].nodes)};
    struct error error;
    const struct graph *graph = lower_document(test_arena(), &request, NULL, &error);
    ck_assert_msg(graph, "%s", error.message);
    struct size length = graph->outputs.items[0].node->shape.dims[0];
    for (int64_t n = 8; n <= 40; n++)
        ck_assert_int_eq(value_in_a_run(graph->sizes, length, &SHAPE(n)),
                         (paddings[_i].rounds_up ? n + 7 : n) / 8 * 8);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sizes");
    TCase *tcase = tcase_create("sizes");
    tcase_add_test(tcase, random_expressions_keep_their_value_and_range);
    tcase_add_test(tcase, strides_in_a_chain_are_one_stride);
    tcase_add_test(tcase, a_decision_becomes_a_condition_whichever_way_it_falls);
    tcase_add_test(tcase, an_equality_replaces_the_dimension_that_is_a_sum);
    tcase_add_loop_test(tcase, padding_to_a_multiple_takes_one_plan, 0, COUNT_OF(paddings));
    suite_add_tcase(suite, tcase);
    return suite;
}
