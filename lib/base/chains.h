// A chain is one launch that does the work of several, its stages. This is what the generator of
// its kernel and the device agree on; kernels/gpu/gpu_chain.cl is the rest.
#pragma once

#include "base/drivers.h"

// The fences between work-groups are those of compute capability 8.0.
static inline bool target_can_chain(const struct target *target)
{
    return target_driver(target)->orders_groups && target->generation >= 8;
}

// The kernel's parameters are its counters, so many buffers, the table and the first group.
// Those of a *long* chain's kernel are so many times as large, for fewer launches that each cost
// more.
enum { CHAIN_BUFFERS = 32, CHAIN_WORDS = 460, LONG_CHAIN = 3, CHAIN_PARAMETER_BYTES = 4096 };

// A launch has at most one work-group, or worker, for each compute unit. Any worker may draw any
// ticket, so with more of them a narrow stage would crowd some units and leave others idle. A
// larger group than this would leave an item too few registers.
enum { LARGEST_WORKER = 256 };

// In the table, a stage is this head and then its own kernel's parameters: a word for a buffer's
// number, a word for an offset, and two for a vector of sizes. Its tickets share out its groups.
struct chain_stage {
    uint32_t end_ticket;
    uint32_t awaited; // it starts when so many tickets are finished
    uint32_t first_group, groups;
    uint32_t body;  // which of the kernel's
    uint32_t words; // with this head
};

enum { STAGE_HEAD_WORDS = sizeof(struct chain_stage) / sizeof(uint64_t) };

// The counters are never reset, so it has what they read at the start.
struct chain_table {
    uint32_t drawn_before, finished_before;
    uint32_t tickets, unused;
    uint64_t words[LONG_CHAIN * CHAIN_WORDS];
};
