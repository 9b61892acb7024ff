// The pairs of outputs and inputs that a request's `state` stands for.
#pragma once

#include "read/model.h"

// Takes a map of strings, or NULL. An entry with one `*` in each name stands for every output that
// matches, with the input that has the same text in that place.
bool expand_state(struct model *model, const msgpack_object *given, msgpack_object *pairs,
                  struct error *error);
