// A document in a .msgpack file, whose large binaries stay there.
#pragma once

#include "read/model.h"

// Decodes the model's own file, with a mark in place of each large binary.
bool msgpack_file_read(struct model *model, struct error *error);
// Turns the mark that a tensor has as its `data` into a reference.
tensor_visitor msgpack_file_refer;
