// Follows the narrow types of base/dtype.h through a document, since no node has them. A bfloat16
// is held in float32, and so are the results of operators on it, which are not rounded again.
// Codes of 4 bits are held in bytes, and may only be moved, cast or dequantised.
#pragma once

#include "ops/schema.h"
#include "ops/unsupported.h"

// Whether the attribute names a narrow type that the operator can give.
bool names_narrow_result(const struct schema *schema, const msgpack_object_kv *attribute);

// Sets each value's `narrow`, makes the casts to bfloat16 round, and notes the operations and the
// outputs that cannot have such a type.
void survey_narrow_types(const struct document *document, struct unsupported *unsupported);
