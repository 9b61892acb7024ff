#include "cache/rows.h"

#include <stdio.h>
#include <string.h>

bool row_to_binary(sqlite3_stmt *query, struct binary *binary)
{
    binary->bytes = sqlite3_column_blob(query, 1);
    binary->size = (size_t)sqlite3_column_bytes(query, 1);
    if (!binary->bytes)
        return false;
    binary->digest = digest_of(binary->bytes, binary->size);
    return strcmp(binary->digest.hex, column_text(query, 0)) == 0;
}

void check_binaries(struct database *database)
{
    struct binary binary;
    sqlite3_stmt *query = database_query(database, "SELECT digest, bytes FROM binaries", "");
    while (database_next(database, query))
        if (!row_to_binary(query, &binary))
            database_fail(database, SQLITE_CORRUPT, "a binary fails its checksum");
}

trial_records rows_to_trials(struct arena *arena, struct database *database, sqlite3_stmt *query)
{
    trial_records trials = {0};
    while (database_next(database, query))
        list_push(
            arena, &trials,
            (struct trial_record){column_copy(arena, query, 0), column_copy(arena, query, 1),
                                  column_copy(arena, query, 2), sqlite3_column_int64(query, 3),
                                  sqlite3_column_int64(query, 4), sqlite3_column_int64(query, 5),
                                  sqlite3_column_int64(query, 6)});
    return trials;
}

void store_binary(struct database *database, const struct binary *binary)
{
    database_run(database,
                 "INSERT INTO binaries VALUES (?1, ?2)"
                 " ON CONFLICT (digest) DO UPDATE SET bytes = ?2 WHERE bytes IS NOT ?2",
                 "tb", binary->digest.hex, binary->bytes, binary->size);
}

// Order comes from a counter, as many boards have no clock that survives a reboot.
void mark_used(struct database *database, const char *plan, bool pin)
{
    database_run(database,
                 "REPLACE INTO uses VALUES (?1, (SELECT ifnull(max(turn), 0) + 1 FROM uses),"
                 " strftime('%s'), max(?2, ifnull((SELECT pinned FROM uses WHERE plan = ?1), 0)))",
                 "ti", plan, (int64_t)pin);
}

bool list_pins(struct arena *arena, struct database *database, key_list *pinned)
{
    *pinned = (key_list){0};
    sqlite3_stmt *query = database_query(database, "SELECT plan FROM uses WHERE pinned", "");
    while (database_next(database, query)) {
        struct digest key = {{0}};
        snprintf(key.hex, sizeof key.hex, "%s", column_text(query, 0));
        list_push(arena, pinned, key);
    }
    return database_ok(database);
}

void drop_orphans(struct database *database)
{
    database_run(database, "DELETE FROM uses WHERE plan NOT IN (SELECT key FROM plans)", "");
    database_run(database, "DELETE FROM plan_binaries WHERE plan NOT IN (SELECT key FROM plans)",
                 "");
    database_run(database,
                 "DELETE FROM binaries WHERE digest NOT IN (SELECT binary FROM plan_binaries)", "");
    database_run(database, "DELETE FROM kernels WHERE binary NOT IN (SELECT digest FROM binaries)",
                 "");
}

int64_t bytes_in_use(struct database *database)
{
    return (database_number(database, "PRAGMA page_count", "") -
            database_number(database, "PRAGMA freelist_count", "")) *
           database_number(database, "PRAGMA page_size", "");
}

// Each pass removes as many as would do if they shared no binary, so never too many.
void evict(struct database *database, int64_t max_bytes, const char *spared_plan)
{
    for (int64_t excess; (excess = bytes_in_use(database) - max_bytes) > 0;) {
        database_run(database,
                     "WITH sizes AS (SELECT key, turn, 8192 + ifnull(length(schedules), 0) +"
                     "  (SELECT total(length(bytes) + 4096) FROM plan_binaries"
                     "   JOIN binaries ON binary = digest WHERE plan = key) AS size"
                     "  FROM plans LEFT JOIN uses ON plan = key"
                     "  WHERE NOT ifnull(pinned, 0) AND key IS NOT ?),"
                     " sums AS (SELECT key, total(size) OVER (ORDER BY turn, key) - size AS before"
                     "  FROM sizes)"
                     " DELETE FROM plans WHERE key IN (SELECT key FROM sums WHERE before < ?)",
                     "ti", spared_plan, excess);
        if (!database_ok(database) || sqlite3_changes(database->handle) == 0)
            return;
        drop_orphans(database);
    }
}
