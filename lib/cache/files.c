#include "cache/files.h"

#include "base/folder.h"
#include "base/warning.h"
#include "cache/repair.h"

#include <errno.h>
#include <string.h>

void file_warn(const struct file *file, const char *what, const char *why)
{
    warning("cache %s %s: %s", file->path, what, why);
}

bool file_can_be_repaired(const struct cache *cache, const struct file *file)
{
    return file == &cache->files[OWN] && !file->has_met_damage &&
           sqlite3_db_readonly(file->database.handle, "main") == 0;
}

static void repair(struct cache *cache, struct file *file)
{
    char report[REPAIR_REPORT_BYTES];
    database_repair(&file->database, file->path, LOCK_WAIT_MS, report);
    if (*report)
        file_warn(file, "was damaged, and is repaired", report);
    else if (!database_ok(&file->database))
        file_warn(file, "is damaged, and cannot be repaired", file->database.message);
    cache->was_repaired = *report;
}

static bool overcome_damage(struct cache *cache, struct file *file)
{
    if (file_can_be_repaired(cache, file))
        repair(cache, file);
    else
        file_warn(file, "is damaged, and is read around that", file->database.message);
    file->has_met_damage = true;
    return database_ok(&file->database) || database_read_around_damage(&file->database, file->path);
}

bool file_recovers(struct cache *cache, struct file *file, const char *action)
{
    struct database *database = &file->database;
    if (database_is_damaged(database) && !file->has_met_damage && overcome_damage(cache, file))
        return true;
    if (!database_ok(database) && file->path && !file->has_warned) {
        file_warn(file, action, database->message);
        file->has_warned = true;
    }
    return false;
}

static void open_own(struct cache *cache, const char *folder)
{
    struct file *file = &cache->files[OWN];
    file->path = arena_printf(cache->arena, "%s/cache.db", folder);
    if (folder_make(folder))
        database_open(&file->database, file->path, ACCESS_WRITE, LOCK_WAIT_MS);
    else
        file_warn(file, "has no folder", strerror(errno));
}

struct cache *cache_open(struct arena *arena, const struct cache_options *options)
{
    struct cache *cache = arena_new(arena, struct cache, 1);
    *cache = (struct cache){.arena = arena, .options = *options, .binaries = {.arena = arena}};
    for (int i = 0; i < FILE_COUNT; i++)
        database_fail(&cache->files[i].database, SQLITE_CANTOPEN, "it is absent");
    if (options->folder)
        open_own(cache, options->folder);
    if (options->seed) {
        cache->files[SEED].path = options->seed;
        database_open(&cache->files[SEED].database, options->seed, ACCESS_READ, LOCK_WAIT_MS);
    }
    for (int i = 0; i < FILE_COUNT; i++)
        file_recovers(cache, &cache->files[i], "cannot be used");
    return cache;
}

void cache_close(struct cache *cache)
{
    for (int i = 0; i < FILE_COUNT; i++)
        database_close(&cache->files[i].database);
}

const char *files_find(struct cache *cache, const char *sql, const char *types, const char *first,
                       const char *second)
{
    const char *found = NULL;
    for (struct file *file = cache->files; !found && file < cache->files + FILE_COUNT; file++) {
        do
            found = database_string(&file->database, cache->arena, sql, types, first, second);
        while (file_recovers(cache, file, "cannot be read"));
    }
    return found;
}

bool files_change(struct cache *cache, change_function *write, const void *change, int lock_wait_ms)
{
    struct file *file = &cache->files[OWN];
    // Compiling takes a while, so a lock that kept the look-ups out may have gone.
    if (file->database.status == SQLITE_BUSY) {
        database_close(&file->database);
        database_open(&file->database, file->path, ACCESS_WRITE, lock_wait_ms);
        file_recovers(cache, file, "cannot be used");
    }
    while (database_ok(&file->database)) {
        sqlite3_busy_timeout(file->database.handle, lock_wait_ms);
        database_begin(&file->database);
        write(cache, &file->database, change);
        database_commit(&file->database);
        sqlite3_busy_timeout(file->database.handle, LOCK_WAIT_MS);
        if (database_ok(&file->database))
            return true;
        file_recovers(cache, file, "cannot be written");
    }
    return false;
}
