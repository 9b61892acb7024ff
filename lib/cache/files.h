// A load's two databases, which it goes on using through locks and damage. Private to this folder.
#pragma once

#include "base/table.h"
#include "cache/cache.h"
#include "cache/database.h"

enum { OWN, SEED, FILE_COUNT };
enum { LOCK_WAIT_MS = 1500 };

struct file {
    struct database database; // stays failed where the file is absent or cannot be read
    const char *path;
    bool has_warned, has_met_damage;
};

struct cache {
    struct arena *arena;
    struct cache_options options;
    struct file files[FILE_COUNT];
    struct table binaries; // by digest, once checked
    bool was_repaired;
};

void file_warn(const struct file *file, const char *what, const char *why);
bool file_can_be_repaired(const struct cache *cache, const struct file *file);
// Deals with a failure, if there was one. True if it was damage, and the file is worth asking
// again.
bool file_recovers(struct cache *cache, struct file *file, const char *action);

// Asks each file in turn. Parameters past those of `types` are ignored.
const char *files_find(struct cache *cache, const char *sql, const char *types, const char *first,
                       const char *second);

typedef void change_function(struct cache *cache, struct database *database, const void *change);

// One transaction, made again if damage turned up and the file was repaired.
bool files_change(struct cache *cache, change_function *write, const void *change,
                  int lock_wait_ms);
