// A datum is a size that a run learns as it goes: it is read from a tensor, or set by a branch or a
// loop. Its example is a guess, unless a run that no plan suited has measured it. A condition on it
// is checked as soon as the run knows it.
#pragma once

#include "graph/sizes/polynomial.h"

// Defines the datum of that key for this pass, under the present premises. It keeps the example and
// any replacement from an earlier pass.
struct symbol *define_datum(struct sizes *sizes, struct datum datum, int64_t guess);
// Before any is defined.
void measure_datum(struct sizes *sizes, int64_t key, int64_t value);

// Of those that the size holds, one that has no definition in this pass, or else the last to be
// defined. NULL where it holds none.
struct symbol *newest_datum(struct size size);
// Whether these premises are in force. NULL always is.
bool premises_hold(const struct sizes *sizes, const struct premises *premises);

// Leaves and enters premises until these are the innermost.
void move_to_premises(struct sizes *sizes, struct premises *premises);
