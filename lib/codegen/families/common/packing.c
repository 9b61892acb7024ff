#include "codegen/families/common/packing.h"

#include "codegen/families/common/sliding.h"

struct layer layer_of(const struct problem *problem, const struct node *root)
{
    const struct size *dims = root->inputs[1]->shape.dims;
    struct layer layer = {problem->target, root->inputs[1], .half = problem->half,
                          .encoding = root->encoding.kind, .is_decoded = root->encoding.bits};
    layer.is_conv = root->primitive == PRIM_CONV;
    layer.parts = layer.is_conv ? SIZE(root->conv.groups) : dims[0];
    for (int axis = 0; axis < 2; axis++) {
        layer.size[axis] = layer.is_conv ? dims[2 + axis].literal : 1;
        layer.stride[axis] = layer.is_conv ? root->conv.window.stride[axis] : 1;
        layer.dilation[axis] = layer.is_conv ? root->conv.window.dilation[axis] : 1;
    }
    layer.channels = dims[1];
    layer.outputs = layer.is_conv ? size_div(dims[0], layer.parts) : dims[2];
    layer.method = layer.is_conv ? root->conv.method : METHOD_ANY;
    return layer;
}

struct packing packing_none(const struct layer *layer)
{
    return (struct packing){layer->outputs, layer->channels, false};
}

static struct node *padded(struct graph *graph, struct node *x, const struct size *after)
{
    return x ? ir_pad(graph, x, (struct size[MAX_RANK]){0}, after, ir_integer(graph, x->dtype, 0))
             : NULL;
}

// Filters as [parts, outputs, channels, height, width], where the weights lie so: those of a
// convolution, and a matrix that is given transposed. Otherwise NULL.
static struct node *as_filters(struct graph *graph, const struct layer *layer)
{
    struct node *filters = layer->weights;
    if (!layer->is_conv) {
        filters = ir_transpose(graph, filters, (int[]){0, 2, 1});
        if (!filters || filters->primitive == PRIM_STRIDED)
            return NULL;
    }
    return ir_reshape(
        graph, filters,
        EXTENTS(layer->parts, layer->outputs, layer->channels, layer->size[0], layer->size[1]));
}

struct node *pack_window(struct graph *graph, const struct layer *layer, struct packing packing)
{
    struct size width = packing.panel_width, panels = size_ceil_div(layer->outputs, width);
    struct size more_outputs =
        size_within(size_sub(size_mul(panels, width), layer->outputs), 0, size_most(width));
    struct size more_channels = size_sub(packing.tap_depth, layer->channels);
    struct node *x = as_filters(graph, layer);
    if (!x) {
        x = padded(graph, layer->weights, EXTENTS(0, more_channels, more_outputs).dims);
        x = ir_reshape(graph, x, EXTENTS(layer->parts, 1, 1, packing.tap_depth, panels, width));
        return ir_transpose(graph, x, (int[]){0, 4, 1, 2, 3, 5});
    }
    x = padded(graph, x, EXTENTS(0, more_outputs, more_channels).dims);
    x = ir_reshape(
        graph, x,
        EXTENTS(layer->parts, panels, width, packing.tap_depth, layer->size[0], layer->size[1]));
    return ir_transpose(graph, x,
                        (int[]){0, 1, 4 + packing.by_column, 5 - packing.by_column, 3, 2});
}

struct node *pack_panels(struct graph *graph, const struct layer *layer, struct packing packing)
{
    if (!layer->is_conv && size_is(packing.panel_width, layer->outputs) &&
        size_is(packing.tap_depth, layer->channels))
        return layer->weights;
    return ir_reshape(
        graph, pack_window(graph, layer, packing),
        EXTENTS(size_mul(layer->parts, size_ceil_div(layer->outputs, packing.panel_width)),
                size_mul(layer_taps(layer), packing.tap_depth), packing.panel_width));
}

// The widest that a kernel reads: tensor cores take eight halves.
static int channel_vector(const struct layer *layer)
{
    const struct target *target = layer->target;
    int widest = target->kind == TARGET_NVIDIA && layer->half ? 8 : 4;
    return vector_width_for(layer->parts.literal * layer->outputs.literal,
                            target->kind == TARGET_CPU ? cpu_width(target) : widest);
}

bool layer_has_small_window(const struct layer *layer)
{
    enum { MOST_PIXELS = 384, MOST_STRIDE = 4 };
    double pixels = 1;
    for (int axis = 0; axis < 2; axis++)
        pixels *= (double)(layer->size[axis] - 1) * (double)layer->dilation[axis] + 1;
    return pixels <= MOST_PIXELS && max64(layer->stride[0], layer->stride[1]) <= MOST_STRIDE;
}

// Groups that fill a vector are a product's where the window has too few columns to share loads.
static bool has_narrow_groups(const struct layer *layer)
{
    int64_t members = layer->channels.literal, width = channel_vector(layer);
    if (layer->target->kind != TARGET_CPU || layer->parts.literal == 1 ||
        members != layer->outputs.literal || !layer_has_small_window(layer))
        return false;
    return width % members == 0 && (members < width || layer->size[1] >= 3);
}

bool layer_is_channelwise(const struct layer *layer)
{
    return layer->is_conv && layer->encoding != ENCODING_WORDS &&
           (layer->channels.literal == 1 || has_narrow_groups(layer));
}

bool layer_prefers_channelwise(const struct layer *layer)
{
    if (!layer_is_channelwise(layer) ||
        (layer->method != METHOD_ANY && layer->method != METHOD_DIRECT))
        return false;
    return layer->outputs.literal < PRODUCT_MULTIPLIER || layer->channels.literal > 1 ||
           (layer->method == METHOD_DIRECT && layer->parts.literal > 1);
}

bool layer_packs_channelwise(const struct layer *layer)
{
    return (layer->weights->is_constant || layer->is_decoded) && layer_prefers_channelwise(layer);
}

bool layer_packs_panels(const struct layer *layer)
{
    return layer->weights->is_constant && !layer_prefers_channelwise(layer);
}

struct node *pack_channelwise(struct graph *graph, const struct layer *layer)
{
    struct extents shape = EXTENTS(layer->parts.literal * layer->outputs.literal,
                                   layer->channels.literal * layer_taps(layer));
    struct node *x = ir_transpose(graph, ir_reshape(graph, layer->weights, shape), (int[]){1, 0});
    return layer->weights->is_constant ? ir_pad_to_multiple(graph, x, 1, channel_vector(layer)) : x;
}

struct operand_policy packed_policy(const struct layer *layer)
{
    enum operand_storage half = layer->weights->is_constant ? STORAGE_HALF : STORAGE_ANY;
    return (struct operand_policy){OPERAND_DENSE, layer->half ? half : STORAGE_SINGLE, 0};
}
