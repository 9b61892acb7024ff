// The system's /sys, /dev, /etc and /usr, or those of a copy that OPFUSE_SYSROOT names.
#pragma once

#include "base/arena.h"

typedef LIST(const char *) path_list;

// Where an absolute path really is. The functions below take and give paths without the root.
const char *sysroot_path(struct arena *arena, const char *path);
// Sorted. The pattern may have braces.
path_list sysroot_glob(struct arena *arena, const char *pattern);
// A file's first line, without blanks at its end; "" if there is none.
const char *sysroot_line(struct arena *arena, const char *path);
// The same for a path that is not under the root.
const char *first_line(struct arena *arena, const char *path);
// The last part of a path.
const char *path_name(const char *path);
