// A copy of a file without its large payloads, for a parser that needs all its input in memory. The
// file is seen through a window, so what is skipped is never read.
#pragma once

#include "base/source.h"

#include <stddef.h>

// Smaller payloads are part of the outline.
enum { LARGE_PAYLOAD = 1024, MAX_STRUCTURE_BYTES = 1 << 30, OUTLINE_PEEK = 32 };

// Start one as `struct outline outline = {.file = file, .error = error}`, and free `bytes`.
struct outline {
    const struct source *file;
    struct error *error;
    bool skips_lists; // as in a model
    uint8_t *bytes;
    size_t size, capacity;

    int64_t window_start, window_size, bytes_read;
    uint8_t window[(32 << 10) + OUTLINE_PEEK];
};

// OUTLINE_PEEK bytes from a place within the file, with zeros past its end. Or NULL.
const uint8_t *outline_peek(struct outline *outline, int64_t at);
// Appends a range that lies within the file.
bool outline_copy(struct outline *outline, int64_t at, int64_t size);
bool outline_append(struct outline *outline, const void *bytes, size_t size);

bool check_structure_bytes(int64_t size, struct error *error);
