// Steps that loads and the cache commands share. Private to this folder.
#pragma once

#include "cache/cache.h"
#include "cache/database.h"

// Reads a digest and bytes from the query's first two columns. False if they do not agree.
// The bytes last until the next step.
bool row_to_binary(sqlite3_stmt *query, struct binary *binary);
// Fails as damaged at the first binary whose checksum is wrong.
void check_binaries(struct database *database);
// Of a row of `plans`. A plan is incomplete while it is being built, or once damage has touched it.
#define IS_COMPLETE                                                                                \
    "(schedules NOT NULL AND NOT EXISTS (SELECT 1 FROM plan_binaries WHERE plan = key"             \
    " AND binary NOT IN (SELECT digest FROM binaries)))"
#define SELECT_TRIALS                                                                              \
    "SELECT problem, schedule, outcome, alone_ns, default_ns, graph_ns, rival_ns FROM trials"
trial_records rows_to_trials(struct arena *arena, struct database *database, sqlite3_stmt *query);
// Adds a binary, or mends a damaged copy.
void store_binary(struct database *database, const struct binary *binary);
// Makes a plan the most recently used. A pin is only ever added.
void mark_used(struct database *database, const char *plan, bool pin);
bool list_pins(struct arena *arena, struct database *database, key_list *pinned);
// Removes what no plan refers to.
void drop_orphans(struct database *database);
int64_t bytes_in_use(struct database *database);
// Removes unpinned plans, least recently used first, until the file fits.
void evict(struct database *database, int64_t max_bytes, const char *spared_plan);
