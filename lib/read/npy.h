// NumPy's .npy format: versions 1 to 3, in either order of axes and of bytes.
#pragma once

#include "read/array.h"

#include <stdio.h>

// Unsigned types wider than a byte become the next signed type.
bool npy_parse(const void *bytes, size_t size, struct array *array, struct error *error);
void npy_write(FILE *file, const struct array *array);
