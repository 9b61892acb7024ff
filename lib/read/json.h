// Between JSON and msgpack values.
#pragma once

#include "proto/tree.h"

#include <jansson.h>

// Reads a JSON file's bytes, in any encoding that base/utf8.h takes.
bool json_parse(struct tree *tree, const void *bytes, size_t size, msgpack_object *value,
                struct error *error);

// A new reference. A float that is not finite becomes a string, as in a graph; bytes become null.
json_t *json_from_tree(const msgpack_object *value);
