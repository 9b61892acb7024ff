// One launch of kernels/gpu/gpu_gemm.cl: a convolution or a matrix product, tiled in local memory.
#pragma once

#include "codegen/families/common/sliding.h"
#include "codegen/families/gpu/gpu_device.h"
#include "codegen/families/gpu/gpu_packing.h"

// A schedule's first values. A group computes TILE_M x TILE_N results, and an item (on tensor cores
// a warp) PART_M x PART_N of them; kernels/gpu/gpu_gemm.cl explains the rest.
enum { TILE_M, TILE_N, TILE_K, PART_M, PART_N, SLICES, SPLITS, STAGES, TILING_VALUES };
#define TILING_PARAMETERS                                                                          \
    "tile_m", "tile_n", "tile_k", "part_m", "part_n", "slices", "splits", "stages"

// How a chunk of the left side comes about; each has a kernels/gpu/gpu_read_*.cl.
enum left_reader { READ_VECTORS, READ_SCALARS, READ_DEPTHWISE, READ_POOL };

// Where quantised weights become floats: as each tile is fetched, or in an earlier launch.
enum decoding { DECODE_NOTHING, DECODE_IN_LOADS, DECODE_FIRST };

struct gpu_product {
    const struct target *target;
    struct sliding windows; // over the left side; the inner root's, where there is one
    struct gpu_sizes {
        struct size parts, rows, columns, depth;
    } exact;
    int64_t parts, rows, columns, depth; // the typical ones, by which a tiling is chosen
    struct layer layer;
    struct packing packing;
    enum left_reader reader;
    enum decoding decoding;
    bool tensor_cores;
    bool has_second_left; // the rest of the channels, as in passes/conv_sums.h
    // For gpu_expand, else 0: the tile's height, and the taps that it then takes of each column.
    int64_t region_rows, region_taps;
};

struct gpu_product gpu_product_of(const struct layer *layer, const struct sliding *sizes,
                                  bool tensor_cores);

void gpu_product_set_rows(struct gpu_product *product, struct size rows);

static inline struct size gpu_product_padded_depth(const struct gpu_product *product,
                                                   const int *tiling)
{
    return size_round_up(product->exact.depth, (int64_t)tiling[TILE_K] * tiling[SPLITS]);
}

// Whether neither side need pass through registers.
static inline bool gpu_product_may_copy(const struct gpu_product *product)
{
    return product->reader == READ_VECTORS && product->decoding != DECODE_IN_LOADS;
}

// Halves on tensor cores in an unchained graph, which is what the rules for large batches fit.
static inline bool gpu_product_is_long(const struct gpu_product *product)
{
    return product->tensor_cores && !product->target->chains &&
           product->layer.encoding != ENCODING_WORDS;
}

// The elements of the left side that one load takes.
static inline int gpu_product_left_run(const struct gpu_product *product)
{
    int chunk = gpu_chunk(product->tensor_cores);
    return product->reader == READ_SCALARS ? (int)gcd(product->layer.channels.literal, chunk)
                                           : chunk;
}

// For each work-group, typically.
static inline int64_t gpu_product_steps(const struct gpu_product *product, const int *tiling)
{
    return ceil_div(product->depth, (int64_t)tiling[TILE_K] * tiling[SPLITS]);
}

static inline int64_t gpu_product_tiles(const struct gpu_product *product, const int *tiling)
{
    return product->parts * ceil_div(product->rows, tiling[TILE_M]) *
           ceil_div(product->columns, tiling[TILE_N]);
}

int gpu_product_group_size(const struct gpu_product *product, const int *tiling);
// The neighbouring rows of the right side that an item fetches.
int gpu_product_right_run(const struct gpu_product *product, const int *tiling);
// Without a halo, which is taken only where it fits too.
int64_t gpu_product_local_bytes(const struct gpu_product *product, const int *tiling);
// The pixels that a tile holds for all its taps, as in kernels/gpu/gpu_steps_halo.cl; else 0.
int64_t gpu_product_halo_rows(const struct gpu_product *product, const int *tiling);

// The operands of the launch. The last two are for two roots in one kernel, which have no words.
enum { LEFT, RIGHT, PADDING, SECOND_LEFT = PADDING, BETWEEN = PADDING, DEPTHWISE_WEIGHTS };

// Sets the policy of both sides. The right one is what product->packing makes of the layer.
void gpu_product_policies(const struct gpu_product *product, struct stage *stage);

// All but the kernel's body, and the window's macros. `rows` is gpu_window.cl or its like.
void gpu_product_write_sums(struct writer *writer, const struct node *node,
                            const struct gpu_product *product, const char *rows);
void gpu_product_write(struct writer *writer, const struct node *node,
                       const struct gpu_product *product);
