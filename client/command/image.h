// An image file as the value of an input, by the command's image options.
#pragma once

#include "client/command/arguments.h"
#include "read/array.h"

bool is_image_path(const char *path);
// `pattern` is the input's shape, with -1 for open dimensions. Notes what it did.
bool image_to_tensor(const struct arguments *arguments, const char *path, enum dtype dtype,
                     const struct shape *pattern, struct array *array, struct error *error);
