// The names of a detector's classes, in their order.
#pragma once

#include "client/opfuse.h"

#include <glib.h>

// One on each line. NULL on failure.
GStrv labels_of_file(const char *path, GError **error);
// From the `names` that Ultralytics writes among a model's properties. Empty where there are none.
GStrv labels_of_model(const opfuse_graph *graph);
