// Binaries, the plans that hold them, and their pins.
#include "cache/files.h"
#include "cache/rows.h"

#include <stdlib.h>
#include <string.h>

// Of a row of `plans`: the first line of its schedules.
#define EXAMPLE "ifnull(substr(schedules, 1, instr(schedules || char(10), char(10)) - 1), '')"

enum { USE_LOCK_WAIT_MS = 100 };

// Stands in the table for a binary whose checksum failed.
static struct binary damaged_binary;

static struct binary *read_binary(struct cache *cache, struct file *file, const char *digest)
{
    struct binary *binary = &damaged_binary, row;
    sqlite3_stmt *query = database_query(
        &file->database, "SELECT digest, bytes FROM binaries WHERE digest = ?", "t", digest);
    while (database_next(&file->database, query)) {
        if (row_to_binary(query, &row) && strcmp(row.digest.hex, digest) == 0) {
            row.bytes = arena_copy(cache->arena, row.bytes, row.size);
            binary = arena_copy(cache->arena, &row, sizeof row);
        } else if (file_can_be_repaired(cache, file)) {
            database_fail(&file->database, SQLITE_CORRUPT, "a binary fails its checksum");
        } else {
            file_warn(file, "holds a damaged binary", digest);
        }
    }
    return binary;
}

static const struct binary *checked_binary(struct cache *cache, struct file *file,
                                           const char *digest)
{
    // A copy that is damaged in one file may be sound in the other.
    const char *name = arena_printf(cache->arena, "%s %s", digest, file->path);
    struct binary *binary = table_get(&cache->binaries, name, strlen(name));
    if (!binary) {
        binary = read_binary(cache, file, digest);
        if (database_ok(&file->database))
            table_put(&cache->binaries, name, strlen(name), binary);
    }
    return binary == &damaged_binary ? NULL : binary;
}

static const struct binary *find_kernel(struct cache *cache, struct file *file, const char *key)
{
    const struct binary *binary = NULL;
    do {
        sqlite3_stmt *query =
            database_query(&file->database, "SELECT binary FROM kernels WHERE key = ?", "t", key);
        while (database_next(&file->database, query))
            if (!binary)
                binary = checked_binary(cache, file, column_text(query, 0));
    } while (file_recovers(cache, file, "cannot be read"));
    return binary;
}

const struct binary *cache_find_kernel(struct cache *cache, const struct digest *key)
{
    const struct binary *binary = NULL;
    for (struct file *file = cache->files; !binary && file < cache->files + FILE_COUNT; file++)
        binary = find_kernel(cache, file, key->hex);
    return binary;
}

const char *cache_find_plan(struct cache *cache, const struct digest *key)
{
    return files_find(cache, "SELECT schedules FROM plans WHERE key = ? AND schedules NOT NULL",
                      "t", key->hex, NULL);
}

static void add_example(struct arena *arena, cached_examples *examples, sqlite3_stmt *row)
{
    list_each (known, examples)
        if (strcmp(known->text, column_text(row, 0)) == 0)
            return;
    list_push(arena, examples,
              (struct cached_example){column_copy(arena, row, 0), sqlite3_column_int(row, 1)});
}

cached_examples cache_list_examples(struct cache *cache, const struct digest *hash,
                                    const struct digest *hardware)
{
    cached_examples examples = {0};
    for (struct file *file = cache->files; file < cache->files + FILE_COUNT; file++) {
        do {
            sqlite3_stmt *query =
                database_query(&file->database,
                               "SELECT " EXAMPLE ", ifnull(pinned, 0) <> 0 AS pin FROM plans"
                               " LEFT JOIN uses ON plan = key WHERE hash = ? AND hardware = ?"
                               " AND schedules NOT NULL ORDER BY pin DESC",
                               "tt", hash->hex, hardware->hex);
            while (database_next(&file->database, query))
                add_example(cache->arena, &examples, query);
        } while (file_recovers(cache, file, "cannot be read"));
    }
    return examples;
}

// Not the plan's own key, under which an earlier plan may still serve loads that cannot compile.
static struct digest progress_key(const struct digest *key)
{
    return digest_of_text(key->hex);
}

bool cache_has_progress(struct cache *cache, const struct digest *key)
{
    struct digest progress = progress_key(key);
    return files_find(cache, "SELECT key FROM plans WHERE key = ?", "t", progress.hex, NULL);
}

// A pin moves to the graph's newest plan for this hardware and example, or each driver update would
// leave one.
static void write_use(struct cache *cache, struct database *database, const void *change)
{
    const struct cached_plan *plan = change;
    if (plan->pin)
        database_run(database,
                     "UPDATE uses SET pinned = 0 WHERE plan IN"
                     " (SELECT key FROM plans WHERE hash = ?1 AND hardware = ?2 AND key <> ?3"
                     "  AND " EXAMPLE " = (SELECT " EXAMPLE " FROM plans WHERE key = ?3))",
                     "ttt", plan->hash.hex, plan->hardware.hex, plan->key.hex);
    mark_used(database, plan->key.hex, plan->pin);
    if (cache->options.max_bytes > 0)
        evict(database, cache->options.max_bytes, plan->key.hex);
}

static void write_code(struct database *database, const struct cached_plan *plan)
{
    database_run(database, "DELETE FROM plan_binaries WHERE plan = ?", "t", plan->key.hex);
    list_each (kernel, &plan->code) {
        const char *digest = kernel->binary->digest.hex;
        database_run(database, "INSERT OR IGNORE INTO plan_binaries VALUES (?, ?)", "tt",
                     plan->key.hex, digest);
        if (database_ok(database) && sqlite3_changes(database->handle) > 0)
            store_binary(database, kernel->binary);
        database_run(database, "INSERT OR IGNORE INTO kernels VALUES (?, ?)", "tt", kernel->key.hex,
                     digest);
    }
}

static void write_plan(struct cache *cache, struct database *database, const void *change)
{
    const struct cached_plan *plan = change;
    database_run(database,
                 "REPLACE INTO plans VALUES (?1, ?2, ?3, ?4, ?5,"
                 " coalesce(?6, (SELECT label FROM plans WHERE key = ?1)), ?7, ?8, ?9)",
                 "ttttttiit", plan->key.hex, plan->hash.hex, plan->hardware.hex, plan->device,
                 plan->driver, plan->label, (int64_t)plan->kernels, (int64_t)plan->launches,
                 plan->schedules);
    struct digest progress = progress_key(&plan->key);
    database_run(database, "DELETE FROM plans WHERE key = ?", "t", progress.hex);
    write_code(database, plan);
    drop_orphans(database);
    write_use(cache, database, plan);
}

void cache_store_plan(struct cache *cache, const struct cached_plan *plan)
{
    files_change(cache, write_plan, plan, LOCK_WAIT_MS);
}

void cache_store_progress(struct cache *cache, const struct cached_plan *plan)
{
    struct cached_plan progress = *plan;
    progress.key = progress_key(&plan->key);
    progress.schedules = NULL;
    progress.pin = false;
    // A lock that has outlasted one wait must not hold up the builders at every program.
    bool was_locked = cache->files[OWN].database.status == SQLITE_BUSY;
    files_change(cache, write_plan, &progress, was_locked ? 0 : LOCK_WAIT_MS);
}

// Loading one graph again and again should not wear out a board's flash.
static bool use_is_news(struct database *own, const struct cached_plan *plan)
{
    return database_number(own,
                           "SELECT NOT EXISTS (SELECT 1 FROM uses WHERE plan = ?1 AND pinned >= ?2"
                           "  AND turn = (SELECT max(turn) FROM uses)"
                           "  AND abs(strftime('%s') - time) < 3600) FROM plans WHERE key = ?1",
                           "ti", plan->key.hex, (int64_t)plan->pin);
}

static void note_use(struct cache *cache, const struct cached_plan *plan)
{
    struct file *file = &cache->files[OWN];
    struct database *own = &file->database;
    bool must_write;
    do
        must_write = use_is_news(own, plan);
    while (file_recovers(cache, file, "cannot be read"));
    if (!must_write || sqlite3_db_readonly(own->handle, "main"))
        return;
    // The order of use is not worth holding up a hit for.
    files_change(cache, write_use, plan, plan->pin ? LOCK_WAIT_MS : USE_LOCK_WAIT_MS);
}

void cache_use_plan(struct cache *cache, const struct cached_plan *plan)
{
    note_use(cache, plan);
    // Even a hit may have met damage, with a sound copy in the seed or in another binary.
    if (cache->was_repaired)
        cache_store_plan(cache, plan);
}

bool cache_touch_plan(struct cache *cache, const struct digest *key)
{
    struct database *own = &cache->files[OWN].database;
    if (!files_find(cache, "SELECT key FROM plans WHERE key = ? AND " IS_COMPLETE, "t", key->hex,
                    NULL))
        return !database_ok(own) || sqlite3_db_readonly(own->handle, "main");
    note_use(cache, &(struct cached_plan){.key = *key});
    return !cache->was_repaired;
}

int64_t pin_for(const struct digest *contents)
{
    char digits[16] = {0};
    memcpy(digits, contents->hex, sizeof digits - 1);
    return 2 + strtoll(digits, NULL, 16);
}

int64_t cache_find_pin(struct cache *cache, const struct digest *key)
{
    struct file *file = &cache->files[OWN];
    int64_t pin;
    do
        pin = database_number(&file->database, "SELECT pinned FROM uses WHERE plan = ?", "t",
                              key->hex);
    while (file_recovers(cache, file, "cannot be read"));
    return pin;
}

struct pin_change {
    const char *plan;
    int64_t pin;
};

static void write_pin(struct cache *cache, struct database *database, const void *context)
{
    (void)cache;
    const struct pin_change *change = context;
    database_run(database, "UPDATE uses SET pinned = ? WHERE plan = ?", "it", change->pin,
                 change->plan);
}

void cache_set_pin(struct cache *cache, const struct digest *key, int64_t pin)
{
    int64_t old = cache_find_pin(cache, key);
    if (old && old != pin)
        files_change(cache, write_pin, &(struct pin_change){key->hex, pin}, LOCK_WAIT_MS);
}

bool cache_list_pins(struct cache *cache, key_list *pinned)
{
    return list_pins(cache->arena, &cache->files[OWN].database, pinned);
}
