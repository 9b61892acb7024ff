// Opening the files that a user names, and those that a model names.
//
// Messages leave out the path, which the caller puts before them.
#pragma once

#include "base/error.h"

// A regular file's descriptor, or -1.
int file_open(const char *path, struct error *error);
// The same for a file that the model at `model_path` names, which must lie beneath its folder.
int file_open_beside(const char *model_path, const char *name, struct error *error);
