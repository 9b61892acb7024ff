// Collects all that a model lacks, for one refusal.
#pragma once

#include "base/table.h"
#include "ops/document.h"

// Start one as `struct unsupported unsupported = {.by_phrase = {.arena = arena}}`.
struct unsupported {
    struct table by_phrase;
    LIST(struct feature *) list;
    obstacle_list nodes;
    struct table leaves;             // the names of the ports and constants that were refused
    const struct document *document; // set by the survey
};

// Where the error is ERROR_UNSUPPORTED, takes its message as a phrase such as "dtype uint16",
// clears it and returns true. `kind` and `name` say where it arose.
bool unsupported_take(struct unsupported *unsupported, struct error *error, const char *kind,
                      const char *name);
bool unsupported_take_node(struct unsupported *unsupported, struct error *error,
                           const struct origin *origin);

// The nodes that were refused, and those that meet a refused port or constant.
obstacle_list unsupported_obstacles(struct unsupported *unsupported);

// Sets the error and returns false, unless there are none. The message ends with a cut, as
// proto/advice.h describes, if there is one.
bool unsupported_report(const struct unsupported *unsupported, struct error *error);
