// What the builders share. Each check sets graph->error when it fails.
#pragma once

#include "graph/build.h"
#include "graph/sizes/conditions.h"

#define SHAPE_OF(node) extents_text(&(node)->shape).string

// Reports an invalid graph and returns NULL.
struct node *refuse(struct graph *graph, const char *format, ...) PRINTF_LIKE(2);

// Afterwards every extent, and their product, is in [0, 2^31).
bool check_shape(struct graph *graph, const struct extents *shape);
bool check_axis(struct graph *graph, const struct node *x, int axis);
bool check_rank(struct graph *graph, const char *role, const struct node *x, int rank);
bool check_same_dtype(struct graph *graph, const struct node *a, const struct node *b);

// These two are for lowering, as decide_equal is, and set no error.
bool decide_same_shape(const struct extents *a, const struct extents *b);
// Whether two extents broadcast, and to what.
bool decide_broadcast(struct size a, struct size b, struct size *both);

// Checks the shape and the use of float64. An empty result is an empty weight, so a caller sets
// attributes only where is_computed holds.
struct node *checked_node(struct graph *graph, enum primitive primitive, enum dtype dtype,
                          struct extents shape, struct node *const *inputs, int input_count);

static inline bool is_computed(const struct node *node)
{
    return node && node->primitive != PRIM_WEIGHT;
}
