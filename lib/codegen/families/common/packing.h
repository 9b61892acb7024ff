// How a layer's weights lie in memory. A packing is made from a `struct layer`, which has no rows,
// pixels or batch, so every shape of a model reads the same bytes. A schedule must accept it.
#pragma once

#include "codegen/family.h"

// What a packing may know of a convolution or a matrix product.
struct layer {
    const struct target *target;
    struct node *weights;                    // the root's second input
    struct size parts;                       // a convolution's groups, or a product's matrices
    int64_t size[2], stride[2], dilation[2]; // of the window; height, then width
    struct size channels,
        outputs; // of one part; these three are literals if the weights are constant
    enum conv_method method;
    enum encoding_kind encoding; // with words, `channels` counts those
    bool is_conv, half;
    bool is_decoded; // the weights are resident codes, which loads decode
};

// For problem->root or problem->inner.
struct layer layer_of(const struct problem *problem, const struct node *root);

static inline int64_t layer_taps(const struct layer *layer)
{
    return layer->size[0] * layer->size[1];
}

// Panels: [parts * panels, taps * tap_depth, panel_width], padded with zeros.
struct packing {
    struct size panel_width; // outputs
    struct size tap_depth;   // channels, and the zeros after them
    bool by_column;          // taps run down the window first
};

// For a right side that a kernel reads where it lies, as [parts, taps * channels, outputs].
struct packing packing_none(const struct layer *layer);

// At most a pad and one transposing copy.
struct node *pack_panels(struct graph *graph, const struct layer *layer, struct packing packing);
// The same elements, as [parts, panels, window's axes..., tap_depth, panel_width].
struct node *pack_window(struct graph *graph, const struct layer *layer, struct packing packing);

// Whether the input that a few neighbouring windows cover fits in a CPU's private memory.
bool layer_has_small_window(const struct layer *layer);
// Whether a vector of outputs can go by itself: each group has one input channel or, on a CPU, a
// few.
bool layer_is_channelwise(const struct layer *layer);
// Whether that beats a product, or the layer's method asks for it.
bool layer_prefers_channelwise(const struct layer *layer);
// Whether the weights are held for pack_channelwise, so that no product reads them.
bool layer_packs_channelwise(const struct layer *layer);
// Whether they are a constant that lies in panels.
bool layer_packs_panels(const struct layer *layer);
// [channels * taps, all the outputs], a constant padded to whole vectors.
struct node *pack_channelwise(struct graph *graph, const struct layer *layer);

// For an operand that either function has packed.
struct operand_policy packed_policy(const struct layer *layer);
