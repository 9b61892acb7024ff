// A dense tensor in the process's own memory.
#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "base/shape.h"

struct array {
    enum dtype dtype;
    struct shape shape;
    void *bytes;
};

// Zeroed.
bool array_alloc(struct array *array, enum dtype dtype, const struct shape *shape,
                 struct error *error);
void array_free(struct array *array);
size_t array_count(const struct array *array);
size_t array_size(const struct array *array);

double array_get(const struct array *array, size_t index);
// For integers and bool, exact to 64 bits.
int64_t array_get_int(const struct array *array, size_t index);
// Rounds to a float type; any other needs a value that it can hold.
void array_set(struct array *array, size_t index, double value);
void array_set_int(struct array *array, size_t index, int64_t value);

// Converts floats to floats, and integers to any type. Refuses a value that does not fit.
bool array_convert(struct array *array, enum dtype dtype, struct error *error);
