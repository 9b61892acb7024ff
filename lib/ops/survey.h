// What can be known of a document before any shape is.
#pragma once

#include "ops/unsupported.h"

// Gives each operation its schema, and adds to `unsupported` the operators and attributes that are
// not implemented. False for any other fault.
bool survey_operations(struct document *document, struct unsupported *unsupported,
                       struct error *error);
