// NumPy's .npy format: versions 1 to 3, in either order of axes and of bytes.
#pragma once

#include "read/array.h"
#include "read/file.h"

#include <stdio.h>

// Unsigned types wider than a byte become the next signed type.
bool npy_parse(const void *bytes, size_t size, struct array *array, struct error *error);
bool npy_read(const struct source *file, struct array *array, struct error *error);
// Reads only the dtype and the shape. `offset` is that of the elements, or -1 where they need
// converting.
bool npy_locate(const struct source *file, struct array *array, int64_t *offset,
                struct error *error);
void npy_write(FILE *file, const struct array *array);
