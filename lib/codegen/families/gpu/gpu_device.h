// What the families that tile in local memory need to know of a GPU.
#pragma once

#include "base/util.h"
#include "codegen/writer.h"

enum { WARP = 32, SLOT_BYTES = 16 };

// Whether these families are the default: on NVIDIA, and on a GPU that no other rule knows.
static inline bool gpu_is_preferred(const struct target *target)
{
    return target->kind == TARGET_NVIDIA || target->kind == TARGET_OTHER_GPU;
}

// Whether it has what kernels/gpu/gpu_ptx.cl uses: background copies, mma.sync, and a
// fence between work-groups. A device that only stands in for such a GPU runs the portable twin.
static inline bool gpu_is_ampere_or_later(const struct target *target)
{
    return target->kind == TARGET_NVIDIA && target->generation >= 8;
}

static inline bool gpu_runs_ptx(const struct target *target)
{
    return gpu_is_ampere_or_later(target) && target->ptx_version >= 80;
}

static inline bool gpu_may_use_tensor_cores(const struct problem *problem)
{
    return (problem->half || has_words(problem->root)) && gpu_is_ampere_or_later(problem->target);
}

// What a kernel may declare. Some drivers keep a few bytes, which the alignment makes 128.
static inline int64_t gpu_local_bytes(const struct target *target)
{
    return target->local_bytes - (gpu_is_ampere_or_later(target) ? 0 : 128);
}

// The elements in a slot.
static inline int gpu_chunk(bool tensor_cores)
{
    return tensor_cores ? 8 : 4;
}

// Adds kernels/gpu/gpu_slots.cl and the primitives.
void gpu_write_primitives(struct writer *writer, const struct problem *problem, bool tensor_cores);

// Whether the operand lies in memory as whole, aligned slots of access.width elements.
bool gpu_lies_in_slots(struct writer *writer, int operand, struct access access);
// For the letter 'a', defines and returns that as A_IS_COPIED. If it holds, address_a is defined;
// otherwise load_a is.
bool gpu_write_operand(struct writer *writer, char letter, int operand, struct access access);
