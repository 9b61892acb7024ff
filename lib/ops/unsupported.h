// Collects all that a model lacks, for one refusal.
#pragma once

#include "base/table.h"
#include "ops/document.h"

// Start one as `struct unsupported unsupported = {.by_phrase = {.arena = arena}}`.
struct unsupported {
    struct table by_phrase;
    LIST(struct feature *) list;
    bool suggests_cut; // the model may run up to some tensor
};

// Where the error is ERROR_UNSUPPORTED, takes its message as a phrase such as "dtype uint16",
// clears it and returns true. `kind` and `name` say where it arose.
bool unsupported_take(struct unsupported *unsupported, struct error *error, const char *kind,
                      const char *name);

// Sets the error and returns false, unless there are none.
bool unsupported_report(const struct unsupported *unsupported, struct error *error);
