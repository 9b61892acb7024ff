// What the Winograd families share: F(2x2, 3x3) and F(4x4, 3x3), named by their tile's side.
#pragma once

#include "codegen/families/common/packing.h"
#include "codegen/families/common/sliding.h"

enum { WINOGRAD_TAPS = 9 };

// A 3x3 convolution with no stride or groups, whose transformed operands fit a tensor.
bool winograd_applies(const struct problem *problem, struct sliding *conv);

static inline int64_t winograd_positions(int tile)
{
    return (int64_t)(tile + 2) * (tile + 2);
}

// Whether a family may use that tile, which all of an open model's plans agree on.
static inline bool winograd_allows(const struct problem *problem, int tile)
{
    return !problem->sizes || problem->winograd_tile == tile;
}

// The count of tiles that cover all the images.
struct size winograd_tiles(const struct sliding *conv, int tile);

// The layer as the method multiplies it: a matrix for each position. The larger transform would
// magnify the rounding of halves too much.
struct layer winograd_layer(const struct layer *layer, int tile);

// The transformed weights, as float32 [positions * panels, tap_depth, panel_width]. With `by_panel`
// the panels are outermost.
struct node *pack_winograd(struct graph *graph, const struct layer *layer, struct packing packing,
                           int tile, bool by_panel);

// Adds kernels/common/winograd_tiles.cl. The family defines TILE.
void winograd_write_tiles(struct writer *writer, const struct sliding *conv, int tile,
                          bool unrolled);
// That, and the transforms of floats. The family defines the type `vec` too.
void winograd_write_transforms(struct writer *writer, const struct sliding *conv, int tile,
                               bool unrolled);
// Adds finish_tile, after those. The family defines LANES, `store`, READ_PRODUCT and READ_WEIGHTS;
// `input` is the operand that is the convolution's.
void winograd_write_output(struct writer *writer, const struct node *node, int input);
