// The tile of a depthwise convolution or a pool, `window_tile` in kernels/common/depthwise.cl and
// kernels/common/pool_tiled.cl, for the families that use it.
#pragma once

#include "codegen/families/common/sliding.h"

// The most pixels in a CPU's tile.
enum { CPU_WINDOW_PIXELS = 8 };

// Whether the root is a convolution with one input channel in each group.
bool is_depthwise(const struct node *root, struct sliding *conv);

// Defines READ_WEIGHTS for an operand that pack_channelwise made.
void depthwise_load_weights(struct writer *writer, const struct node *node, int operand, int width);

// About how often the tiles of a root read each element of its input.
int window_tile_reads(const struct node *root);
// The loads that one output takes.
int64_t window_tile_taps(const struct node *root);
// The most pixels up to `most` that divide a row evenly, or nearly so.
int window_tile_pixels(struct size row, int most);

// Defines the window, with all channels as one group, and adds the tile. The caller defines the
// type `vec` and WRITE_OUTPUT(image, y, x, channel, value); for a pool, `load_input`; for a
// convolution, READ_INPUT(image, y, x, channel) and READ_WEIGHTS(tap, channel). The macros may use
// the tile's parameter `stage`.
void window_tile_define(struct writer *writer, const struct node *root);
void window_tile_write(struct writer *writer, const struct target *target, const struct node *root,
                       int pixels);
