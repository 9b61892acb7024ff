// What can be known of a document before any shape is.
#pragma once

#include "ops/unsupported.h"

// Gives each operation its schema. Refuses in one message all the operators, attributes, dtypes
// and modes that are not implemented, in subgraphs too.
bool survey_operations(struct document *document, struct unsupported *unsupported,
                       struct error *error);
