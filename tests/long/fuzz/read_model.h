#pragma once

#include "read/model.h"

// A file with these bytes, which lasts until the next call.
const struct source *as_file(const uint8_t *bytes, size_t size);
// A new model, for which any file that it names is that same one.
struct model new_model(const struct source *file);
// Reads a graph and, if that succeeds, does to it all that a load or a conversion would.
void read_model(enum model_format format, const struct source *file);
