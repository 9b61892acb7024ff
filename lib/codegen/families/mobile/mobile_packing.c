#include "codegen/families/mobile/mobile_packing.h"

#include "codegen/families/common/sliding.h"

static bool is_valhall_or_later(const struct target *target)
{
    return target->kind == TARGET_MALI && target->generation != MALI_MIDGARD &&
           target->generation != MALI_BIFROST;
}

struct mobile_tile mobile_generation_tile(const struct target *target, bool half)
{
    if (is_valhall_or_later(target) || target->kind == TARGET_ADRENO)
        return half ? (struct mobile_tile){target->kind == TARGET_MALI ? 5 : 4, 8, 4}
                    : (struct mobile_tile){4, 4, 4};
    if (target->kind == TARGET_MALI && target->generation == MALI_BIFROST)
        return (struct mobile_tile){half ? 4 : 2, 4, 8};
    return (struct mobile_tile){target->kind == TARGET_MALI ? 2 : 4, 4, 4};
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

struct packing mobile_packing(const struct layer *layer)
{
    if (!layer->weights->is_constant)
        return packing_none(layer);
    struct mobile_tile tile =
        mobile_generation_tile(layer->target, layer->half && layer->target->has_fp16);
    if (mobile_prefers_subgroups(layer))
        tile = (struct mobile_tile){.n0 = SUBGROUP_ITEMS * SUBGROUP_COLUMNS, .k0 = SUBGROUP_ITEMS};
    return (struct packing){
        .panel_width = SIZE(vector_width_for(layer->outputs.literal, tile.n0)),
        .tap_depth =
            size_round_up(layer->channels, vector_width_for(layer->channels.literal, tile.k0)),
    };
}
