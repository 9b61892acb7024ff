// Gathers consecutive launches as the stages of one: see base/chains.h.
#pragma once

#include "device/queue.h"

struct chain *chain_create(struct program *program, struct kernel_entry entry, struct error *error);
// Accepts NULL. Its stages go first.
void chain_release(struct chain *chain);

// For one of the kernel's bodies. Its launches gather until some other command comes, but a timed
// one goes alone.
struct dispatch *chain_dispatch(struct chain *chain, int body, int parameters);
