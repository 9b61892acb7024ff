// The kernel families, and how problems and their schedules are named and chosen.
#pragma once

#include "codegen/family.h"

// In the order in which they are asked; NULL ends it. The plain family is not among them.
extern const struct family *const families[];
// Computes any root but attention, as simply as can be.
extern const struct family plain_family;

const char *problem_key(struct arena *arena, const struct problem *problem);
struct size problem_flops(const struct problem *problem);
const char *schedule_text(struct arena *arena, const struct schedule *schedule);

// False where no family applies.
bool default_schedule(const struct problem *problem, struct schedule *schedule, bool *preferred);
// What to try, in order, where a driver refuses the default: smaller ones of its family, the other
// families' own, and the plain one.
schedule_list lesser_schedules(struct arena *arena, const struct problem *problem);
// False unless the text is that of a legal schedule of one of `families`.
bool schedule_from_text(const struct problem *problem, const char *text, struct schedule *schedule);
// 0 for another method.
int winograd_tile_of(const struct schedule *schedule);
