// What the readers of all formats do with a file.
//
// Messages leave out the file's name, which the caller puts before them.
#pragma once

#include "base/source.h"

#include <stddef.h>

// Refuses an empty file, and what is often saved by mistake in place of a model or a tensor.
bool file_refuse_stand_in(const struct source *file, struct error *error);
// Fails for a model of another runtime or framework, and says which.
bool file_refuse_other_model(const struct source *file, struct error *error);

struct file_bytes {
    uint8_t *bytes;
    size_t size;
};

// All of it, unless it is a stand-in.
bool file_read(const struct source *file, struct file_bytes *whole, struct error *error);
void file_free(struct file_bytes *whole);

// In any case; `extension` includes its dot.
bool has_extension(const char *path, const char *extension);
