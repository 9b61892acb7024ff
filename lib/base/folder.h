// Paths and folders. On failure these leave the cause in errno.
#pragma once

#include <limits.h>
#include <stdbool.h>

bool path_join(char path[PATH_MAX], const char *folder, const char *name);
// From the current folder, and without following links.
bool path_absolute(char path[PATH_MAX], const char *given);
// Makes missing parents too. True if the folder is there already.
bool folder_make(const char *path);
// Removes a folder and all in it, without following links.
bool folder_remove(const char *path);
