// The tensor files that options name.
#pragma once

#include "client/command/arguments.h"
#include "read/array.h"

// Gives each `[NAME=]FILE` of an option to one of the names, in order where it has none. Returns a
// file or NULL for each name, or NULL on failure. Only the first `in_order` names take such files.
const char **assign_files(const struct arguments *arguments, enum option_id option,
                          const word_list *names, int in_order, struct error *error);
// Reads an .npy or a .pb file.
bool read_tensor_file(const char *path, struct array *array, struct error *error);
