// A folder of this process's own for the driver's files. A driver that finds a half-written file
// of another process may crash on it, so none is ever shared or reused.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Points the drivers at it. They read its path once, so only the first call chooses the place.
// Calls nest; the last scratch_leave removes the folder.
void scratch_enter(const char *cache_folder);
void scratch_leave(void);

// "" where no place was found.
const char *scratch_path(void);

// A compiler that fails with less room than this may have failed for that.
enum { SCRATCH_BYTES_TO_COMPILE = 8 << 20 };

// What has become of a process's folder that now keeps a driver from writing so many bytes, as in
// "was deleted"; or NULL if nothing has. A new process would find another place.
const char *scratch_fault(const char *path, int64_t bytes);
