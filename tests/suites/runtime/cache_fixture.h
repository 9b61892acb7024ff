// Cache files in test_directory(), and loads of made-up plans from them.
#pragma once

#include "cache/manage.h"

#include <sqlite3.h>
#include <sys/types.h>

enum { BINARY_BYTES = 100000, EMPTY_BYTES = 60000 };

extern struct error error;
extern struct cache_summary summary;
extern const char *last_warning;

void note_warning(const char *message);

const char *path_of(const char *name);

struct cache_options options_for(const char *folder, int plans);

struct digest key_of(int number);

// Plan `number` has one kernel, and both go by the same key.
struct cached_plan plan_of(struct arena *arena, int number);

// As a load does. True for a hit.
bool load_plan(struct cache_options options, const struct cached_plan *plan);

bool load_as(struct cache_options options, int number, bool pin);

bool load(struct cache_options options, int number);

off_t size_of(const char *name);

struct digest digest_of_file(const char *name);

void spoil(const char *name, off_t offset, size_t size);

const char *tuned_schedule(struct cache_options options, const char *store);

sqlite3 *run_sql(const char *name, const char *sql);
