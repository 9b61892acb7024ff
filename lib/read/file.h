// Opening the files that a user names, and those that a model names.
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

// Read rather than mapped: a mapping raises SIGBUS when someone copies a new file over the old.
struct file_bytes {
    uint8_t *bytes;
    size_t size;
};

// Messages leave out the path, which the caller puts before them.

// A regular file's descriptor, or -1.
int file_open(const char *path, struct error *error);
// The same for a file that the model at `model_path` names, which must lie beneath its folder.
int file_open_beside(const char *model_path, const char *name, struct error *error);

// Refuses an empty file, and what is often saved by mistake in place of a model or a tensor.
bool file_read(int fd, struct file_bytes *file, struct error *error);
bool file_read_path(const char *path, struct file_bytes *file, struct error *error);
bool file_refuse_stand_in(int fd, struct error *error);
void file_free(struct file_bytes *file);
bool file_read_at(int fd, void *bytes, size_t size, int64_t offset, struct error *error);

// A stream to write to, or NULL. A path of "-" is standard output.
FILE *file_create(const char *path, struct error *error);
// Closes a stream that was written, and reports any failure since it was opened.
bool file_finish(FILE *file, struct error *error);

// Mixes a file's size and time of change into `stamp`, to notice later that it was rewritten.
void file_stamp(int fd, uint64_t *stamp);

// In any case; `extension` includes its dot.
bool has_extension(const char *path, const char *extension);
