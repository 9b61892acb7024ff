#include "tests/suites/unit/graph_fixture.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct graph *graph;

static void start_graph(void)
{
    graph = graph_new(test_arena(), arena_new(test_arena(), struct error, 1));
}

TCase *graph_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_add_checked_fixture(tcase, start_graph, NULL);
    tcase_set_timeout(tcase, 120);
    suite_add_tcase(suite, tcase);
    return tcase;
}

struct node *new_input(struct extents shape)
{
    return ir_input(graph, "x", DTYPE_F32, shape);
}

struct node *counting(struct extents shape, float first)
{
    int64_t count = extents_count(&shape).literal;
    float *values = arena_new(test_arena(), float, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        values[i] = first + (float)i;
    return ir_weight(graph, DTYPE_F32, shape, values);
}

int count_primitives(enum primitive primitive)
{
    int count = 0;
    list_each (node, &graph->nodes)
        count += (*node)->primitive == primitive;
    return count;
}

static void *folded(int line, struct node *node, enum dtype dtype, size_t count)
{
    ck_assert_msg(node, "line %d: %s", line, graph->error->message);
    ck_assert_msg(typical_count(node) == (int64_t)count, "line %d: shape %s", line,
                  extents_text(&node->shape).string);
    void *values = arena_alloc(test_arena(), count, dtype_size(dtype));
    ck_assert_msg(fold_into(node, dtype, values, graph->error), "line %d: %s", line,
                  graph->error->message);
    return values;
}

void check_reals(int line, struct node *node, const double *expected, size_t count)
{
    const double *values = folded(line, node, DTYPE_F64, count);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(values[i] == expected[i] || (isnan(values[i]) && isnan(expected[i])),
                      "line %d: element %zu is %.17g, not %.17g", line, i, values[i], expected[i]);
}

void check_longs(int line, struct node *node, const int64_t *expected, size_t count)
{
    const int64_t *values = folded(line, node, DTYPE_I64, count);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(values[i] == expected[i], "line %d: element %zu is %" PRId64 ", not %" PRId64,
                      line, i, values[i], expected[i]);
}

void check_refused(int line, const struct node *node, enum error_code code, const char *words)
{
    const struct error *error = graph->error;
    ck_assert_msg(!node, "line %d: accepted", line);
    ck_assert_msg(error->code == code && strstr(error->message, words), "line %d: %s: %s", line,
                  error_code_name(error->code), error->message);
}

void assert_shape(const struct node *node, const char *expected)
{
    ck_assert_msg(node, "%s", graph->error->message);
    struct shape_text text = extents_text(&node->shape);
    ck_assert_str_eq(text.string, expected);
}
