// The register tile of the families for GPUs that do best without local memory: Mali, Adreno and
// Intel. An item computes m0 rows by n0 columns, k0 channels at a time.
#pragma once

#include "codegen/families/common/sliding.h"
#include "codegen/families/mobile/mobile_packing.h"

// A schedule's first values. With MOBILE_SUBGROUP, a work-group of k0 items shares its inputs.
enum {
    MOBILE_M0,
    MOBILE_N0,
    MOBILE_K0,
    MOBILE_ITEMS,
    MOBILE_IMAGE,
    MOBILE_HALF_MATH,
    MOBILE_SUBGROUP,
    MOBILE_VALUES,
};
#define MOBILE_PARAMETERS "m0", "n0", "k0", "group_items", "weight_image", "half_math", "subgroup"

// Of the window of a direct convolution.
enum { MOST_SHARED_COLUMNS = 9 };

// A float holds any sum of 1,024 products of signed bytes exactly.
enum { WORDS_IN_A_RUN = 256 };

// The product that a launch computes, which for Winograd's method is not the root's.
struct mobile_product {
    const struct problem *problem;
    struct sliding sizes;
    struct layer layer;
    bool is_gemm; // and not a direct convolution
};

bool is_mobile_target(const struct target *target);
// The method that the target's generation should use for a convolution or a product.
enum conv_method mobile_method(const struct problem *problem);

// With no instruction for words, each takes the registers of four channels.
static inline bool mobile_splits_words(const struct mobile_product *product)
{
    return product->layer.encoding == ENCODING_WORDS &&
           product->problem->target->dot_product == DOT_NONE;
}

// Whether it then takes their bytes as floats, for want of quick integers.
bool mobile_widens_bytes(const struct mobile_product *product);

// The items that share their rows.
static inline int mobile_lanes(const int *values)
{
    return values[MOBILE_SUBGROUP] ? SUBGROUP_ITEMS : 1;
}

struct mobile_group {
    int items;
    int slices; // its parts, which share the channels
};

// More than one slice where the tiles alone would leave the GPU idle.
struct mobile_group mobile_group(const struct mobile_product *product, const int *values);

// Whether the packed weights can be an image.
bool mobile_packs_image(const struct mobile_product *product);
// The weights as mobile_stage holds them, for another family to share.
struct node *mobile_panels(struct graph *graph, const struct mobile_product *product);

// False if the packed right side would be too large.
bool mobile_pick(const struct family *family, const struct mobile_product *product,
                 struct schedule *schedule);
void mobile_list(const struct schedule *known, const struct mobile_product *product,
                 struct arena *arena, schedule_list *schedules);

// One launch of `stage`, with operand 0 the input and `right` as mobile_packing has it.
struct node *mobile_stage(struct graph *graph, struct stage stage,
                          const struct mobile_product *product, struct node *input,
                          struct node *right, struct extents shape);

// Defines the sizes, and adds the readers of both sides. Sets the grid for
// `row_items` tiles of rows in all.
void mobile_write_tile(struct writer *writer, const struct node *node,
                       const struct mobile_product *product, struct size row_items);
// Writes the whole of a launch that mobile_stage made, as a matrix product.
void mobile_write_gemm(struct writer *writer, const struct node *node,
                       const struct mobile_product *product);
