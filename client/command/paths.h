// The files that the command reads and writes. Messages leave out the path.
#pragma once

#include "read/model.h"

#include <stdio.h>

// A file, with those that it names. Start one as `struct opened opened = {0}`.
struct opened {
    struct source file; // is open once it has a name
    struct arena arena;
    LIST(int) named;
};

// The path must outlive it. Close it whether or not this succeeds.
bool opened_open(struct opened *opened, const char *path, struct error *error);
// Lets a new model find the files beside this one.
void opened_serve(struct opened *opened, struct model *model);
void opened_close(struct opened *opened);

bool file_read_path(const char *path, struct file_bytes *whole, struct error *error);

// A stream to write to, or NULL. A path of "-" is standard output.
FILE *file_create(const char *path, struct error *error);
// Closes a stream that was written, and reports any failure since it was opened.
bool file_finish(FILE *file, struct error *error);
