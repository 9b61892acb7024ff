// Decodes msgpack from a peer that is not trusted, and reads the maps that come out.
#pragma once

#include "base/error.h"

#include <msgpack.h>

// Zero-initialise before use. Decoding into it again reuses its memory, so that a small message
// allocates nothing. Strings and binaries point into the decoded bytes.
struct decoded {
    msgpack_object root;
    msgpack_zone *zone;
};

// Accepts exactly one map. Refuses what scan.h refuses, and maps with a repeated key or a key that
// is not a string. A max_depth of 0 means SCAN_MAX_DEPTH.
bool decode_map(struct decoded *decoded, const void *bytes, size_t size, int max_depth,
                struct error *error);
void decoded_free(struct decoded *decoded);
// Any one value that was scanned, or that opfuse wrote itself. It may be as deep as a scan allows.
bool decode_trusted(const void *bytes, size_t size, msgpack_zone *zone, msgpack_object *value);

// All of these accept NULL for an object, so that look-ups can be chained.

// NULL where the key is absent or the object is no map.
const msgpack_object *map_get(const msgpack_object *map, const char *key);
bool string_is(const msgpack_object *object, const char *string);
// False, leaving the value alone, for any other type. A number is an integer or a float.
bool as_int(const msgpack_object *object, int64_t *value);
bool as_number(const msgpack_object *object, double *value);
bool as_bool(const msgpack_object *object, bool *value);
// Copies and terminates a string; false too where it does not fit or holds a NUL.
bool as_string(const msgpack_object *object, char *string, size_t capacity);
int64_t map_int(const msgpack_object *map, const char *key, int64_t fallback);

// Refuses by name any key but those listed, up to a NULL.
bool refuse_other_keys(const msgpack_object *map, const char *const *keys, struct error *error);
// Gives the index among the choices, which end with a NULL; or leaves it alone for no such key.
bool optional_choice(const msgpack_object *map, const char *key, const char *const *choices,
                     int *index, struct error *error);

// Reads the {"code", "message"} of an error reply, and returns false.
bool error_from_map(const msgpack_object *map, struct error *error);

// For "%.*s": a string object, cut to a length that suits a message.
#define STRING_ARGS(object)                                                                        \
    (int)((object)->via.str.size < 200 ? (object)->via.str.size : 200), (object)->via.str.ptr
