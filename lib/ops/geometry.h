// The window of a convolution or a pool, as its attributes give it.
#pragma once

#include "ops/call.h"

struct geometry {
    int rank;       // of space: 1 or 2. One spatial axis is a width
    struct node *x; // with two spatial axes, and channels last
    struct window window;
};

int64_t span_of(const struct window *window, int axis);

bool read_geometry(struct call *call, struct geometry *geometry);
// Reads `groups` runs of one value for each spatial axis, into the last entries of each pair.
bool read_per_axis(struct call *call, const char *name, int rank, int64_t least,
                   int64_t *const *pairs, int groups);
// The weights with two spatial axes, which set the window's size.
struct node *read_filters(struct call *call, struct geometry *geometry);
// A result in the rank and the layout of the operator's input.
struct node *restore_layout(struct call *call, const struct geometry *geometry, struct node *y);

bool pads_to_same(const struct call *call);
void share_padding(const struct call *call, struct window *window, int axis, struct size total);
void apply_auto_pad(const struct call *call, struct geometry *geometry);
