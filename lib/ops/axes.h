// Views and index arithmetic that several operators share. Those given NULL return NULL.
#pragma once

#include "ops/call.h"

// The product of the extents of axes `first` to `end` - 1.
struct size extent_between(const struct extents *shape, int first, int end);
// The bits of axes `first` to `end` - 1.
unsigned axes_between(int first, int end);
struct extents with_extent(struct extents shape, int axis, struct size extent);
struct extents without_axes(const struct extents *shape, unsigned axes);

// A vector as a tensor of `rank` that varies along `axis` alone.
struct node *along_axis(struct graph *graph, struct node *vector, int axis, int rank);
// The index on `axis`, as int32, shaped to broadcast against `shape`.
struct node *positions(struct graph *graph, const struct extents *shape, int axis);
struct node *move_axis(struct graph *graph, struct node *x, int from, int to);
struct node *reverse_axis(struct graph *graph, struct node *x, int axis);
// One index of an axis, without that axis.
struct node *at_index(struct graph *graph, struct node *x, int axis, struct size index);
// As [before, axis, after].
struct node *around_axis(struct graph *graph, struct node *x, int axis);
// Reads `axis` at `indices`, which broadcast to `shape`. The other axes stay.
struct node *gather_axis(struct graph *graph, struct node *x, int axis, struct extents shape,
                         struct node *indices);
// Repeats each axis by its factor: element by element, or as a whole.
struct node *repeat_axes(struct graph *graph, struct node *x, const struct size *factors,
                         bool by_element);

// An operand that broadcasts from `axis` of a tensor of `rank`, not from its end.
struct node *from_axis(struct graph *graph, struct node *x, int64_t axis, int rank);
// The input of that name. Before opset 7, `broadcast` and `axis` may place a second operand.
struct node *aligned_input(const struct call *call, const char *name);

// The channels' axis, as the attribute `layout` or `channels_last` gives it.
int channel_axis(const struct call *call, const struct node *x);
