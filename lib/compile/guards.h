// Guard zones, which show a kernel's stray writes, and turn its stray reads into NaNs.
#pragma once

#include "device/buffer.h"
#include "executable/plan.h"

enum { GUARD_BYTES = 4096 };

// These take a range of a buffer. Each zone has NaNs of its own, in any float dtype, since a kernel
// that runs past its end would otherwise copy one guard into another, unseen.
void guard_fill(void *buffer, int64_t offset, int64_t bytes, int zone);
bool guard_is_intact(const void *buffer, int64_t offset, int64_t bytes, int zone);

struct guard {
    int64_t offset, bytes;
    bool is_in_use; // by temporaries, so it is only filled
};

typedef LIST(struct guard) guard_list;

// Gives the plan new launches, whose temporaries lie between the guards that it returns: all of
// them together, or if `separate`, each distinct extent by itself.
guard_list guard_arena(struct arena *arena, struct plan *plan, bool separate);
bool guards_fill(const guard_list *guards, struct buffer *buffer, struct error *error);
bool guards_check(const guard_list *guards, struct buffer *buffer, struct error *error);
