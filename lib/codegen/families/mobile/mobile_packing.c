#include "codegen/families/mobile/mobile_packing.h"

#include "base/drivers.h"
#include "codegen/families/common/sliding.h"
#include "codegen/families/common/weight_image.h"

enum { LINE_BYTES = 64 };

static bool is_valhall_or_later(const struct target *target)
{
    return target->kind == TARGET_MALI && target->generation != MALI_MIDGARD &&
           target->generation != MALI_BIFROST;
}

// Valhall's subgroups have 16 items, as Intel's can be asked to. Adreno's are far wider.
bool mobile_has_subgroups(const struct target *target)
{
    bool offered = target->kind == TARGET_INTEL
                       ? target->has_intel_subgroups || target->has_subgroups
                       : target->has_subgroups && is_valhall_or_later(target);
    return offered && target->max_group_size >= SUBGROUP_ITEMS;
}

bool mobile_prefers_subgroups(const struct layer *layer)
{
    return layer->target->kind == TARGET_INTEL && mobile_has_subgroups(layer->target) &&
           size_typical(layer->channels) > 8 && size_typical(layer->outputs) > 8;
}

// Mesa turns a Mali's coordinates into floats, which costs as much as an address.
bool mobile_prefers_images(const struct layer *layer)
{
    const struct target *target = layer->target;
    return target->has_images && weight_image_pays(target, layer->outputs.literal) &&
           !(target_driver(target)->is_mesa && target->kind == TARGET_MALI);
}

struct packing mobile_packing(const struct layer *layer)
{
    if (!layer->weights->is_constant)
        return packing_none(layer);
    // A row of an image holds a whole panel, so a narrower one fits deeper layers.
    int64_t line = LINE_BYTES / (layer->half && !mobile_prefers_images(layer) ? 2 : 4);
    if (mobile_prefers_subgroups(layer))
        line = SUBGROUP_ITEMS * SUBGROUP_COLUMNS;
    return (struct packing){
        .panel_width = SIZE(vector_width_for(layer->outputs.literal, (int)line)),
        .tap_depth = size_round_up(layer->channels, vector_width_for(layer->channels.literal, 4)),
    };
}
