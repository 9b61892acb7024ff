// Reads the fields that inputs, constants and nodes have in common. Failures set the error.
#pragma once

#include "base/arena.h"
#include "base/dtype.h"
#include "base/shape.h"

#include <msgpack.h>

// `object` must be a map with no key but those of `keys`, which ends with NULL.
bool check_keys(const msgpack_object *object, const char *const *keys, struct error *error);
// An absent list is an empty one.
bool read_list(const msgpack_object *map, const char *key, msgpack_object_array *list,
               struct error *error);
// NULL on failure. `role` names the string in the message.
const char *read_string(struct arena *arena, const msgpack_object *object, const char *role,
                        struct error *error);
bool read_dtype(const msgpack_object *map, enum dtype *dtype, struct error *error);
// The same for a constant, which may have a narrow type.
bool read_stored_dtype(const msgpack_object *map, enum dtype *dtype, struct error *error);
// NULL unless the map's "dtype" names one.
const struct narrow_type *narrow_type_of(const msgpack_object *map);
// The map's "shape": a list of no more than MAX_DOCUMENT_RANK items.
bool read_dimensions(const msgpack_object *map, msgpack_object_array *list, struct error *error);
// A number, or one of the strings "inf", "-inf" and "nan". Sets no error.
bool as_real(const msgpack_object *object, double *value);
