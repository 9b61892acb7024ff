// `opfused cache`, to which `opfuse cache` hands over so as not to link the cache itself.
#pragma once

#include "daemon/config.h"

enum cache_action {
    CACHE_LIST,
    CACHE_VERIFY,
    CACHE_PRUNE,
    CACHE_CLEAR,
    CACHE_EXPORT,
    CACHE_IMPORT
};

struct cache_arguments {
    enum cache_action action;
    const char *operand; // may be NULL
    const char *config, *folder, *max_bytes;
    bool json, tuning, all;
};

// argv[0] is "cache".
bool cache_read_arguments(int argc, char **argv, struct cache_arguments *arguments,
                          struct error *error);
// Prints the results.
bool cache_command(const struct cache_arguments *arguments, struct config *config,
                   struct error *error);
// Prints any error, and returns the exit status.
int cache_exit(bool ok, const struct error *error);
