// Builds and edits msgpack values in memory.
//
// Running out of memory sets `failed` and yields nil, and adding to nil does nothing. So a caller
// builds a whole value and checks once. Strings and bytes are borrowed unless said otherwise.
#pragma once

#include "base/shape.h"
#include "proto/decode.h"

// Zero-initialise before use.
struct tree {
    msgpack_zone *zone;
    bool failed;
};

void tree_free(struct tree *tree);
// Aligned for any type, or NULL.
void *tree_alloc(struct tree *tree, size_t count, size_t size);
// A terminated copy; "" on failure.
const char *tree_copy(struct tree *tree, const char *bytes, size_t size);
// False, with the error set, if anything could not be allocated.
bool tree_check(const struct tree *tree, struct error *error);

msgpack_object tree_bool(bool value);
msgpack_object tree_int(int64_t value);
msgpack_object tree_float(double value);
msgpack_object tree_string(const char *string);
msgpack_object tree_chars(const char *bytes, size_t size);
msgpack_object tree_bytes(const void *bytes, uint32_t size);
msgpack_object tree_strings(struct tree *tree, const char *const *strings, size_t count);
msgpack_object tree_ints(struct tree *tree, const int64_t *values, size_t count);

// Empty, with room for `capacity` calls of tree_push or tree_add.
msgpack_object tree_array(struct tree *tree, size_t capacity);
msgpack_object tree_map(struct tree *tree, size_t capacity);
void tree_push(msgpack_object *array, msgpack_object item);
void tree_add(msgpack_object *map, const char *key, msgpack_object value);

// A shallow copy, with room for more keys.
msgpack_object tree_copy_map(struct tree *tree, const msgpack_object *map, size_t room);
// Replaces a key's value, or makes room for the key.
void tree_set(struct tree *tree, msgpack_object *map, const char *key, msgpack_object value);
void tree_remove(msgpack_object *map, const char *key);

// These take NULL or a value of the wrong type as empty.
msgpack_object *tree_get(const msgpack_object *map, const char *key);
size_t tree_count(const msgpack_object *array);
msgpack_object *tree_at(const msgpack_object *array, size_t index);
int64_t tree_to_int(const msgpack_object *value, int64_t otherwise);
double tree_to_number(const msgpack_object *value);
// A terminated copy.
const char *tree_to_string(struct tree *tree, const msgpack_object *value);
// The same for the value of a key.
const char *tree_text(struct tree *tree, const msgpack_object *map, const char *key);
// A dimension that is a name gives -1.
bool tree_to_shape(const msgpack_object *value, struct shape *shape);
