// What the Winograd families share: F(2x2, 3x3) and F(4x4, 3x3), named by their tile's side.
#pragma once

#include "codegen/families/common/sliding.h"

// A float 3x3 convolution with no stride or groups, whose transformed operands fit a tensor.
bool winograd_applies(const struct problem *problem, struct sliding *conv);

static inline int64_t winograd_positions(int tile)
{
    return (int64_t)(tile + 2) * (tile + 2);
}

// The count of tiles that cover all the images.
int64_t winograd_tiles(const struct sliding *conv, int tile);

// The transformed weights, as float32 [panels, positions, channels * panel_width].
struct node *winograd_weights(struct graph *graph, const struct node *root, int tile,
                              int64_t panel_width);

// Adds kernels/common/winograd_transforms.cl. The family defines TILE and the type `vec`.
void winograd_write_transforms(struct writer *writer, const struct sliding *conv, int tile,
                               bool unrolled);
// Adds finish_tile, after those. The family defines LANES, `store`, READ_PRODUCT and READ_WEIGHTS;
// `input` is the operand that is the convolution's.
void winograd_write_output(struct writer *writer, const struct node *node, int input);
