// A graph to build on, and checks of what its constant nodes hold.
#pragma once

#include "base/util.h"
#include "graph/build.h"
#include "graph/fold.h"
#include "tests/tools/support/support.h"

// Made anew for each test of a case from graph_case.
extern struct graph *graph;

TCase *graph_case(Suite *suite, const char *name);

struct node *new_input(struct extents shape);
// A float32 weight that holds first, first + 1, first + 2...
struct node *counting(struct extents shape, float first);
int count_primitives(enum primitive primitive);

// Weights that last until the end of the enclosing block.
#define FLOATS(shape, ...) ir_weight(graph, DTYPE_F32, shape, (float[]){__VA_ARGS__})
#define INTS(shape, ...) ir_weight(graph, DTYPE_I32, shape, (int32_t[]){__VA_ARGS__})
#define LONGS(shape, ...) ir_weight(graph, DTYPE_I64, shape, (int64_t[]){__VA_ARGS__})

void check_reals(int line, struct node *node, const double *expected, size_t count);
void check_longs(int line, struct node *node, const int64_t *expected, size_t count);
void check_refused(int line, const struct node *node, enum error_code code, const char *words);

// Exact, and NaN equals NaN.
#define assert_values(node, ...)                                                                   \
    check_reals(__LINE__, node, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))
#define assert_longs(node, ...)                                                                    \
    check_longs(__LINE__, node, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))
#define assert_refused(node, code, words) check_refused(__LINE__, node, code, words)
void assert_shape(const struct node *node, const char *expected);
