// Answers `explain`: describes a fixed model's plan, or each of an open one's.
#pragma once

#include "compile/compile.h"
#include "proto/message.h"

// Adds `text` to the open map, and for an open model `examples`. `ranges` may be NULL.
bool explain_plans(struct arena *arena, const struct compile_request *request,
                   const msgpack_object *ranges, enum explain_format format,
                   struct compile_result *result, struct message *reply, struct error *error);
