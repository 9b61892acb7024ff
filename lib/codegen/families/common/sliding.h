// The sizes of a root that slides a window over its input. A matrix product is a batch of 1x1
// convolutions, each over one line of pixels.
#pragma once

#include "base/util.h"
#include "codegen/writer.h"
#include "graph/sizes/conditions.h"

struct sliding {
    struct size batch, images;
    int64_t groups;
    struct size in[2], out[2];     // height, then width
    struct size channels, outputs; // of one group; open only in a matrix product
    struct window window;
};

struct sliding sliding_product(struct size batch, struct size rows, struct size depth,
                               struct size columns);
// False unless the root is a pool, convolution or product, of floats or bytes, whose coordinates
// fit an int.
bool sliding_of(const struct node *root, struct sliding *sliding);
// For a root that sliding_of has accepted.
struct sliding sliding_sizes(const struct node *root);
// The same, but with all the pixels in one line where the window is a single pixel of stride 1.
struct sliding sliding_flattened(const struct node *root);

static inline int64_t sliding_taps(const struct sliding *sliding)
{
    return sliding->window.size[0] * sliding->window.size[1];
}

// As matrices: `parts` products of [rows, depth] by [depth, outputs].
static inline struct size sliding_parts(const struct sliding *sliding)
{
    return size_mul(sliding->batch, sliding->groups);
}

static inline struct size sliding_rows(const struct sliding *sliding)
{
    return size_mul(sliding->images, size_mul(sliding->out[0], sliding->out[1]));
}

static inline struct size sliding_depth(const struct sliding *sliding)
{
    return size_mul(sliding_taps(sliding), sliding->channels);
}

// Whether any window may reach outside the input.
bool sliding_is_padded(const struct sliding *sliding);
bool sliding_is_pointwise(const struct sliding *sliding);
// Whether a matrix product's right side is a transposed view.
bool lies_along_depth(const struct node *right);

// IMAGES, GROUPS, CHANNELS, OUTPUTS, IS_PADDED, and IN, OUT, KERNEL, STRIDE, DILATION and PAD with
// _H and _W. OUT_H, OUT_W and IMAGES are divisors. Adds UNROLL and NO_UNROLL, prefixes for a loop.
void sliding_define(struct writer *writer, const struct sliding *sliding);

// The narrowest vector that holds `count` lanes, or else `widest`.
int vector_width_for(int64_t count, int widest);

// The size of equal blocks, at most `limit`, that cover `count` in as few as possible.
static inline int even_block(int64_t count, int64_t limit)
{
    return (int)ceil_div(count, ceil_div(count, max64(limit, 1)));
}

// The same along an axis that may be open, where blocks are as large as they may be.
static inline int row_block(struct size count, int64_t limit)
{
    return count.open ? (int)max64(limit, 1) : even_block(count.literal, limit);
}

// Appends the schedule unless it is `known` or in the list already.
void schedules_add(struct arena *arena, schedule_list *schedules, const struct schedule *known,
                   struct schedule schedule);

// A CPU's vector of floats.
int cpu_width(const struct target *target);
