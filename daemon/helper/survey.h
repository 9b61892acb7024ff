// The `survey` method: which of a graph's nodes keep it from loading.
#pragma once

#include "compile/compile.h"
#include "proto/message.h"

// Writes the result's entries. Fails as a load would where no node is at fault, with `needed` as
// lower_document sets it.
bool survey_graph(struct arena *arena, const struct compile_request *request, name_list *needed,
                  struct message *reply, struct error *error);
