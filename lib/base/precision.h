// How far a load lets float32 be narrowed. Hashes hold these values.
#pragma once

#include "base/target.h"

enum precision {
    PRECISION_F32,
    PRECISION_F16,      // stored tensors and multiplicands may be half
    PRECISION_F16_FAST, // and so may short runs of a sum
};

#define PRECISION_NAMES "f32", "f16", "f16-fast"

static inline const char *precision_name(enum precision precision)
{
    return (const char *const[]){PRECISION_NAMES}[precision];
}

// Half sums gain only where half arithmetic is twice as fast. Elsewhere a load that allows them is
// the same as one in f16, down to its place in the cache.
static inline enum precision precision_on(const struct target *target, enum precision precision)
{
    bool gains =
        target->has_fp16 && (target->kind == TARGET_MALI || target->kind == TARGET_ADRENO ||
                             target->kind == TARGET_INTEL);
    return precision == PRECISION_F16_FAST && !gains ? PRECISION_F16 : precision;
}
