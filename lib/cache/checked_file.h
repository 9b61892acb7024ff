// A file that begins with a checksum of the rest, and appears whole or not at all. Private to this
// folder. Failures leave their cause in errno.
#pragma once

#include "base/digest.h"

#include <stdbool.h>
#include <stdint.h>

enum { CHECKED_FILE_START = 128 }; // of its contents

// An empty file to write in, or -1. A folder has one draft at a time.
int draft_open(int folder);
bool draft_write(int fd, int64_t offset, const void *bytes, size_t size);
// Adds the checksum, and gives the draft its name, unless it is not `whole`; then it goes.
bool draft_finish(int folder, int fd, bool whole, const char *name);

// Reads all of it.
bool checked_file_is_sound(int fd);
