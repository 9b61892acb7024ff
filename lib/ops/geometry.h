// The window of a convolution or a pool, as its attributes give it.
#pragma once

#include "ops/call.h"

// An input with fewer spatial axes has the last of these, and the others have extent 1.
enum { DEPTH, HEIGHT, WIDTH, SPATIAL_AXES };

// How a window moves along one axis.
struct path {
    int64_t size, stride, dilation;
    struct size extent; // of the input
    struct size pad_before, pad_after;
};

struct geometry {
    int rank;       // of space: 1 to 3
    struct node *x; // [N,D,H,W,C]
    struct path paths[SPATIAL_AXES];
};

int64_t span_of(const struct path *path);
// Whether each result reads only the input at its own position.
bool stands_still(const struct path *path);
// For a primitive. `across` may be NULL, for an axis on which the window stands still.
struct window window_of(const struct path *down, const struct path *across);
// Applies `ceil_mode`.
bool count_windows(struct call *call, const struct path *path, struct size *count);
// Where a tap of a window reads, which may be outside the input. All are int32.
struct node *tap_position(struct call *call, const struct path *path, struct node *window,
                          struct node *tap);

bool read_geometry(struct call *call, struct geometry *geometry);
// Reads `runs` runs of one value for each spatial axis, into the last entries of each row.
bool read_per_axis(struct call *call, const char *name, int rank, int64_t least,
                   int64_t (*rows)[SPATIAL_AXES], int runs);
// The weights with three spatial axes, which set the window's size.
struct node *read_filters(struct call *call, struct geometry *geometry);

// [N,D,H,W,C] as [N * D,H,W,C], and back.
struct node *as_planes(struct graph *graph, struct node *x);
struct node *from_planes(struct graph *graph, struct node *y, struct size batch, struct size depth);
// [N,D,H,W,C] as [N,D,H * W,C], and back.
struct node *as_columns(struct graph *graph, struct node *x);
struct node *from_columns(struct graph *graph, struct node *y, struct size height,
                          struct size width);
// [N,D,H,W,C] in the rank and the layout of the operator's input.
struct node *restore_layout(struct call *call, const struct geometry *geometry, struct node *y);

bool pads_to_same(const struct call *call);
void share_padding(const struct call *call, struct path *path, struct size total);
void apply_auto_pad(const struct call *call, struct geometry *geometry);
