// Lists, checks and trims a cache.
#include "cache/checked_file.h"
#include "cache/upkeep.h"
#include "cache/visit.h"

#include <string.h>
#include <unistd.h>

static void list_plans(struct arena *arena, struct database *database,
                       struct cache_listing *listing)
{
    sqlite3_stmt *query = database_query(
        database,
        "SELECT hash, label, device, driver, kernels, launches,"
        " (SELECT sum(length(bytes)) FROM plan_binaries JOIN binaries ON binary = digest"
        "  WHERE plan = key),"
        " time, pinned, " IS_COMPLETE " FROM plans LEFT JOIN uses ON plan = key ORDER BY turn DESC",
        "");
    while (database_next(database, query))
        list_push(arena, &listing->plans,
                  (struct listed_plan){
                      column_copy(arena, query, 0), column_copy(arena, query, 1),
                      column_copy(arena, query, 2), column_copy(arena, query, 3),
                      sqlite3_column_int64(query, 4), sqlite3_column_int64(query, 5),
                      sqlite3_column_int64(query, 6), sqlite3_column_int64(query, 7),
                      sqlite3_column_int64(query, 8) != 0, sqlite3_column_int64(query, 9) != 0});
}

struct shelf_care {
    bool checks, changes;
    int64_t max_bytes; // 0 for no limit
};

// Returns how many files were damaged.
static int check_shelf(struct shelf *shelf)
{
    int damaged = 0;
    list_each (item, &shelf->files) {
        struct shelf_file *file = *item;
        if ((file->kind == FILE_PACK || file->kind == FILE_RECORD) && !file->is_foreign &&
            !(shelf_read(shelf, file) && checked_file_is_sound(file->fd))) {
            file->state = DAMAGED;
            damaged += faccessat(shelf->folder, file->name, F_OK, 0) == 0;
        }
    }
    return damaged;
}

static void trim_shelf(struct shelf *shelf, struct database *database, int64_t max_bytes)
{
    const packed_weights none = {0};
    key_list pinned;
    if (!list_pins(shelf->arena, database, &pinned))
        return;
    list_each (file, &shelf->files)
        if ((*file)->kind == FILE_RECORD && (*file)->state == DAMAGED)
            shelf_remove(shelf, *file);
    drop_foreign(shelf, FILE_PACK);
    drop_unpinned(shelf, &pinned, &none);
    while (max_bytes > 0 && shelf_bytes(shelf) > max_bytes && drop_oldest(shelf, NULL, &none))
        continue;
}

// Adds the precompiled models to the summary. Returns how many of their files were damaged.
static int visit_shelf(struct visit *visit, const char *folder, struct shelf_care care,
                       struct cache_summary *summary)
{
    struct arena arena = {0};
    struct shelf shelf;
    shelf_open(&shelf, &arena, folder, false);
    int damaged = care.checks ? check_shelf(&shelf) : 0;
    if (care.changes && shelf_lock(&shelf, true))
        trim_shelf(&shelf, &visit->database, care.max_bytes);
    summary->model_bytes = shelf_bytes(&shelf);
    shelf_close(&shelf);
    arena_free(&arena);
    return damaged;
}

bool cache_list(struct arena *arena, const char *folder, bool with_trials,
                struct cache_listing *listing, struct error *error)
{
    struct visit visit;
    struct database *database = &visit.database;
    visit_begin(&visit, folder, VISIT_READ);
    *listing = (struct cache_listing){.summary = summarise(database)};
    list_plans(arena, database, listing);
    visit_shelf(&visit, folder, (struct shelf_care){0}, &listing->summary);
    if (with_trials)
        listing->trials =
            rows_to_trials(arena, database,
                           database_query(database,
                                          SELECT_TRIALS " ORDER BY hardware, problem, alone_ns = 0,"
                                                        " 1.0 * alone_ns / default_ns",
                                          ""));
    return visit_end(&visit, error);
}

bool cache_verify(const char *folder, struct cache_summary *summary, struct error *error)
{
    struct visit visit;
    visit_begin(&visit, folder, VISIT_READ);
    database_check(&visit.database);
    check_binaries(&visit.database);
    *summary = summarise(&visit.database);
    int damaged = visit_shelf(&visit, folder, (struct shelf_care){.checks = true}, summary);
    return visit_end(&visit, error) &&
           (!damaged || fail(error, ERROR_INTERNAL,
                             "%d of the files in %s/models are damaged: the next load of their "
                             "models makes them again, and `opfuse cache prune` removes them",
                             damaged, folder));
}

static void sum_up(struct visit *visit, struct cache_summary *summary)
{
    *summary = summarise(&visit->database);
    memcpy(summary->repair, visit->repair, sizeof visit->repair);
}

// The driver that a device last used is taken to be the one that it has.
static void drop_replaced(struct database *database)
{
    database_run(database,
                 "DELETE FROM plans WHERE key IN (SELECT key FROM plans AS old"
                 " JOIN uses ON plan = key WHERE NOT pinned AND driver <>"
                 " (SELECT driver FROM plans JOIN uses ON plan = key"
                 "  WHERE hardware = old.hardware ORDER BY turn DESC LIMIT 1))",
                 "");
}

bool cache_prune(const char *folder, int64_t max_bytes, int64_t max_model_bytes,
                 struct cache_summary *summary, struct error *error)
{
    struct visit visit;
    struct database *database = &visit.database;
    visit_begin(&visit, folder, VISIT_CHANGE);
    database_begin(database);
    drop_replaced(database);
    drop_orphans(database);
    if (max_bytes > 0)
        evict(database, max_bytes, NULL);
    database_commit(database);
    sum_up(&visit, summary);
    visit_shelf(&visit, folder, (struct shelf_care){true, true, max_model_bytes}, summary);
    return visit_end(&visit, error);
}

bool cache_clear(const char *folder, const char *hash, bool with_tuning,
                 struct cache_summary *summary, struct error *error)
{
    struct visit visit;
    struct database *database = &visit.database;
    visit_begin(&visit, folder, VISIT_CHANGE);
    database_begin(database);
    database_run(database, "DELETE FROM plans WHERE ?1 IS NULL OR substr(hash, 1, length(?1)) = ?1",
                 "t", hash);
    bool found = !hash || database_number(database, "SELECT changes()", "");
    drop_orphans(database);
    if (found && with_tuning) {
        database_run(database, "DELETE FROM tuning", "");
        database_run(database, "DELETE FROM trials", "");
    }
    database_commit(database);
    sum_up(&visit, summary);
    visit_shelf(&visit, folder, (struct shelf_care){.changes = true}, summary);
    return visit_end(&visit, error) &&
           (found || fail(error, ERROR_BAD_REQUEST,
                          "no graph's hash begins with '%s'; see `opfuse cache list`", hash));
}
