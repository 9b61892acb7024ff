// Where the compilers of small GPUs need ordinary things spelled in another way.
#pragma once

#include "base/drivers.h"

// Mali and Adreno compute in 32-bit lanes: a 64-bit address or product takes several instructions.
static inline bool has_narrow_integers(const struct target *target)
{
    return target->kind == TARGET_MALI || target->kind == TARGET_ADRENO;
}

static inline bool is_integrated_gpu(const struct target *target)
{
    return has_narrow_integers(target) || target->kind == TARGET_INTEL;
}

// A 0 for a bound of a loop that must stay one. Mesa heeds no pragma: it unrolls up to 32 trips,
// keeps their loads for later ones, and spills. It cannot see that a grid has one dimension.
static inline const char *unseen_zero(const struct target *target)
{
    return !target->is_cpu && target_driver(target)->is_mesa ? "(int)get_group_id(1)" : "0";
}

// Mesa and Intel make native_exp2 and native_recip of the instructions that their graphics shaders
// use at full precision. Arm and Qualcomm do not say how accurate theirs are.
static inline bool has_accurate_natives(const struct target *target)
{
    return target->kind == TARGET_INTEL ||
           (has_narrow_integers(target) && target_driver(target)->is_mesa);
}
