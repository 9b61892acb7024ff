// A graph's identity in the cache.
#pragma once

#include "base/digest.h"
#include "base/precision.h"
#include "graph/ir.h"

// Covers a sorted graph's structure, attributes, literals and conditions; not its names or weights'
// values.
struct digest graph_hash(const struct graph *graph, enum precision precision, bool unfused);
