// Finds tied weights that an exporter has written out twice.
#pragma once

#include "ops/document.h"

// Where a product's constant holds the same elements as a large table that is gathered from, as
// they are or transposed, has the product read the table. Takes the constants once they are
// lowered.
bool tie_copies_of_tables(struct graph *graph, const struct document *document);
