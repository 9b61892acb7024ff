// A job whose graph stays open: the ranges that its plans must cover, and the sizes to run at.
#pragma once

#include "client/command/job.h"

// For the input's open dimensions.
void sizes_add_ranges(struct job *job, const struct job_input *input, const struct shape *least,
                      const struct shape *most);
// Once the inputs have their shapes, with `is_fixed` on those that were given one. The graph stays
// open with --open, a range, or an input without a shape; sizes that fix nothing then become
// ranges.
void sizes_choose_open(struct job *job);
bool sizes_have_wide_range(const struct job *job);

// Adds an open job's sizes to the keys of `explain` or `load`: as `example` where every input has
// its shape and no range is wider, or else as `ranges`, which only `explain` takes.
void sizes_add_keys(struct job *job, msgpack_object *keys);
// Asks for an example of each plan that the ranges need. The list lasts as long as `reply`.
const msgpack_object *sizes_list_examples(struct job *job, struct reply *reply,
                                          struct error *error);
// Gives ordinary sizes to the dimensions that have none.
bool sizes_settle(struct job *job, struct error *error);
