// Gives a document that may be open its blueprint.
#pragma once

#include "compile/compile.h"
#include "read/model.h"

// Has each tensor that lies in a buffer, or is large, name a source of its own.
void give_tensors_sources(struct arena *arena, struct model *model,
                          struct compile_request *request);
