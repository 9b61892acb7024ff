// bfloat16 has no dtype of its own. Its values are held in float32, and so are the results of
// operators on them, which are not rounded again. It cannot be a port.
#pragma once

#include "ops/unsupported.h"

// The float32 values that these uint16 bits stand for.
struct node *widen_bfloat16(struct graph *graph, struct node *bits);

// Finds the values that the document has as bfloat16, and makes the casts to it round.
// `found` gets them, by address.
void find_bfloat16(const struct document *document, struct table *found);
bool is_bfloat16(const struct table *found, const struct value *value);
