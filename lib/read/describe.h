// What a reply tells of a model.
#pragma once

#include "proto/message.h"
#include "read/model.h"

// Writes `model`: the inputs of `declared`, which is the document as it was read, the present
// outputs, and the metadata.
void model_describe(const struct model *model, const msgpack_object *declared,
                    struct message *reply);
