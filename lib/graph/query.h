// Questions about a node that builders and passes share.
#pragma once

#include "graph/ir.h"

// Lower case, for messages.
const char *primitive_name(enum primitive primitive);
// As a Conv's "method" spells it.
const char *conv_method_name(enum conv_method method);

static inline bool node_is_view(const struct node *node)
{
    return node->primitive == PRIM_RESHAPE || node->primitive == PRIM_STRIDED;
}

// Whether the node belongs on the host, given what its inputs' is_constant says.
bool node_computes_constant(const struct node *node);

// Whether it is a constant, or a view of one that only open sizes keep from being so, as a bias is.
bool node_shows_constant(const struct node *node);
// The literal that every element of the node is, looking through reshapes and strided maps; or
// NULL.
const struct node *node_literal(const struct node *node);
// Whether node_literal finds one of this value. The sign of a zero counts.
bool node_is_number(const struct node *node, double value);

// Whether the node is a PRIM_STRIDED, or a PRIM_RESHAPE that only adds or drops unit axes.
// If so, `map` says how it reads its input.
bool node_as_strided(const struct node *node, struct strided_map *map);
// Bit d is set unless output axis d has extent 1 or is a broadcast.
unsigned node_varying_axes(const struct node *node);

// The map from `from` to a shape that differs from it only in unit axes; false for any other.
bool map_between_unit_axes(const struct extents *from, const struct extents *to,
                           struct strided_map *map);

// The window of a pool or a convolution; NULL for any other node.
const struct window *node_window(const struct node *node);
// Whether each result reads one pixel and no padding; and, in the second, that in its own place.
bool window_reads_one_pixel(const struct window *window);
bool window_is_pointwise(const struct window *window);

// Its extents, and the sizes among its attributes.
struct node_sizes {
    int count;
    struct size items[2 * MAX_RANK];
};

struct node_sizes node_sizes(const struct node *node);
