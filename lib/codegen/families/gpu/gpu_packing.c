#include "codegen/families/gpu/gpu_packing.h"

#include "codegen/families/common/sliding.h"
#include "codegen/families/gpu/gpu_device.h"

// A panel's row is a cache line. At half that, wide tiles are 3 to 9% slower on a Hopper GPU.
enum { PANEL_SLOTS = 8 };

bool gpu_spans_taps(const struct layer *layer, bool tensor_cores)
{
    return layer_taps(layer) > 1 &&
           4 * layer->channels.literal <=
               3 * round_up(layer->channels.literal, gpu_chunk(tensor_cores));
}

struct packing gpu_packing(const struct layer *layer, bool tensor_cores)
{
    int chunk = gpu_chunk(tensor_cores);
    struct packing packing = packing_none(layer);
    if (layer_taps(layer) > 1 && !gpu_spans_taps(layer, tensor_cores))
        packing.tap_depth = size_round_up(layer->channels, chunk);
    if (layer->weights->is_constant)
        packing.panel_width =
            SIZE((int64_t)chunk *
                 vector_width_for(ceil_div(layer->outputs.literal, chunk), PANEL_SLOTS));
    return packing;
}
