// What every C test shares. Each test runs in its own process, and fails if it leaks a descriptor.
#pragma once

#include "base/arena.h"

#include <check.h>
#include <msgpack.h>

// Each test program defines this. It runs in Check's parent, as do unchecked fixtures, so neither
// may call OpenCL: the forked child of a process that has used a driver hangs.
Suite *test_suite(void);

// Freed when the test ends.
struct arena *test_arena(void);

// An empty folder of the test's own, removed when the program ends.
const char *test_directory(void);

// A path under $OPFUSE_BUILD, or under build/ where that is not set.
const char *test_build_path(const char *name);

// JSON as a msgpack object in test_arena(). A single quote stands for a double one.
const msgpack_object *test_document(const char *format, ...) PRINTF_LIKE(1);
