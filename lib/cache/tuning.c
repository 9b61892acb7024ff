// What the tuner has tried and chosen.
#include "cache/files.h"
#include "cache/rows.h"

#include <string.h>

const char *cache_find_tuned(struct cache *cache, const struct digest *hardware,
                             const char *problem)
{
    return files_find(cache, "SELECT schedule FROM tuning WHERE hardware = ? AND problem = ?", "tt",
                      hardware->hex, problem);
}

trial_records cache_find_trials(struct cache *cache, const struct digest *hardware,
                                const char *problem)
{
    struct file *file = &cache->files[OWN];
    trial_records trials;
    do {
        sqlite3_stmt *query =
            database_query(&file->database, SELECT_TRIALS " WHERE hardware = ? AND problem = ?",
                           "tt", hardware->hex, problem);
        trials = rows_to_trials(cache->arena, &file->database, query);
    } while (file_recovers(cache, file, "cannot be read"));
    return trials;
}

struct trial_batch {
    const char *hardware;
    const trial_records *trials;
};

static void write_trials(struct cache *cache, struct database *database, const void *change)
{
    (void)cache;
    const struct trial_batch *batch = change;
    list_each (trial, batch->trials) {
        database_run(database, "REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "ttttiiii",
                     batch->hardware, trial->problem, trial->schedule, trial->outcome,
                     trial->alone_ns, trial->default_ns, trial->graph_ns, trial->rival_ns);
        if (strcmp(trial->outcome, "won") == 0)
            database_run(database, "REPLACE INTO tuning VALUES (?, ?, ?)", "ttt", batch->hardware,
                         trial->problem, trial->schedule);
    }
}

bool cache_store_trials(struct cache *cache, const struct digest *hardware,
                        const trial_records *trials)
{
    return files_change(cache, write_trials, &(struct trial_batch){hardware->hex, trials},
                        LOCK_WAIT_MS);
}
