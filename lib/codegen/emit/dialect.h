// Where the compilers of small GPUs need ordinary things spelled in another way.
#pragma once

#include "base/drivers.h"

static inline bool is_integrated_gpu(const struct target *target)
{
    return has_narrow_integers(target) || target->kind == TARGET_INTEL;
}

// A 0 for a bound of a loop that must stay one. Mesa heeds no pragma: it unrolls up to 32 trips,
// keeps their loads for later ones, and spills. So does Intel's compiler, on shorter ones. Neither
// can see that a grid has one dimension.
static inline const char *unseen_zero(const struct target *target)
{
    bool is_mesa = !target->is_cpu && target_driver(target)->is_mesa;
    return is_mesa || target->kind == TARGET_INTEL ? "(int)get_group_id(1)" : "0";
}

// Intel's native_exp2 is the instruction that its exp2 is. Mesa's is the exp2 of its shaders, which
// Vulkan holds to 3 + 2|x| units of the last place. Arm and Qualcomm promise nothing.
static inline bool has_accurate_natives(const struct target *target)
{
    return target->kind == TARGET_INTEL ||
           (has_narrow_integers(target) && target_driver(target)->is_mesa);
}
