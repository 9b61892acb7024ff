// How a target multiplies quantised tensors. Bytes that are neighbours along the depth make a
// *word*, and a kernel takes two words' dot product where it would multiply two floats. The right
// side's bytes are always signed.
#pragma once

#include "base/dtype.h"
#include "base/target.h"

struct word_form {
    enum dtype word; // int32 for four bytes, uint16 for two
    enum dtype left; // the left side's bytes
};

static inline bool has_mixed_dots(const struct target *target)
{
    return target->dot_product == DOT_AVX_VNNI || target->dot_product == DOT_AVX512_VNNI ||
           target->dot_product == DOT_KHR_MIXED || target->dot_product == DOT_QCOM;
}

// A CPU with no instruction for bytes has one for pairs of shorts. Tensor cores take a pair of
// bytes in the place of each half.
static inline struct word_form word_form_of(const struct target *target)
{
    bool has_pairs = target->kind == TARGET_CPU
                         ? target->dot_product == DOT_NONE
                         : target->kind == TARGET_NVIDIA && target->generation >= 8;
    return (struct word_form){has_pairs ? DTYPE_U16 : DTYPE_I32,
                              has_mixed_dots(target) ? DTYPE_U8 : DTYPE_I8};
}
