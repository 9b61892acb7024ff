// Writes a kernel as a body, which is a function, and a chain's kernel around several of those.
#pragma once

#include "codegen/emit/context.h"

struct chain_body {
    const char *source;
    const char *binding; // statements that take its tensors and sizes from the table
    const char *arguments;
    int group_size;
    bool reads_ahead;
};

typedef LIST(const struct chain_body *) chain_bodies;

bool may_be_chained(const struct writer *writer);
const struct chain_body *write_chain_body(const struct writer *writer, struct text preamble);
const struct chain_body *keep_chain_body(struct arena *arena, const struct chain_body *body);

// Whether they can be in one kernel.
bool bodies_agree(const struct target *target, const struct chain_body *a,
                  const struct chain_body *b);
// `stages` is how many of the plan's launches it serves.
struct plan_program write_chain(struct arena *arena, const struct target *target,
                                const chain_bodies *bodies, int stages);
