#include "tests/suites/runtime/cache_fixture.h"

#include "tests/tools/support/support.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct error error;
struct cache_summary summary;
const char *last_warning;

void note_warning(const char *message)
{
    last_warning = arena_printf(test_arena(), "%s", message);
}

const char *path_of(const char *name)
{
    return arena_printf(test_arena(), "%s/%s", test_directory(), name);
}

struct cache_options options_for(const char *folder, int plans)
{
    return (struct cache_options){.folder = path_of(folder),
                                  .max_bytes =
                                      plans ? EMPTY_BYTES + plans * (BINARY_BYTES + 8000) : 0};
}

struct digest key_of(int number)
{
    return digest_of(&number, sizeof number);
}

struct cached_plan plan_of(struct arena *arena, int number)
{
    unsigned char *bytes = arena_alloc(arena, BINARY_BYTES, 1);
    for (int i = 0; i < BINARY_BYTES; i++)
        bytes[i] = (unsigned char)((number + i) * (i % 251) + (number >> 8));
    struct binary binary = {bytes, BINARY_BYTES, digest_of(bytes, BINARY_BYTES)};
    struct cached_plan plan = {key_of(number), key_of(number), key_of(0), "device", "1",
                               .schedules = ""};
    list_push(arena, &plan.code,
              (struct cached_kernel){key_of(number), arena_copy(arena, &binary, sizeof binary)});
    return plan;
}

static bool holds(struct cache *cache, const struct cached_plan *plan)
{
    const struct binary *found = cache_find_kernel(cache, &plan->key);
    if (found && memcmp(found->bytes, plan->code.items[0].binary->bytes, BINARY_BYTES) != 0)
        ck_abort_msg("the cache gave wrong bytes");
    return found && cache_find_plan(cache, &plan->key);
}

bool load_plan(struct cache_options options, const struct cached_plan *plan)
{
    struct arena arena = {0};
    struct cache *cache = cache_open(&arena, &options);
    bool hit = holds(cache, plan);
    (hit ? cache_use_plan : cache_store_plan)(cache, plan);
    cache_close(cache);
    arena_free(&arena);
    return hit;
}

bool load_as(struct cache_options options, int number, bool pin)
{
    struct arena arena = {0};
    struct cached_plan plan = plan_of(&arena, number);
    plan.pin = pin;
    bool hit = load_plan(options, &plan);
    arena_free(&arena);
    return hit;
}

bool load(struct cache_options options, int number)
{
    return load_as(options, number, false);
}

off_t size_of(const char *name)
{
    struct stat info;
    ck_assert_int_eq(stat(path_of(name), &info), 0);
    return info.st_size;
}

struct digest digest_of_file(const char *name)
{
    size_t size = (size_t)size_of(name);
    char *bytes = arena_alloc(test_arena(), size + 1, 1);
    int fd = open(path_of(name), O_RDONLY);
    ck_assert_int_eq(read(fd, bytes, size), size);
    close(fd);
    return digest_of(bytes, size);
}

void spoil(const char *name, off_t offset, size_t size)
{
    unsigned char bytes[4096];
    int fd = open(path_of(name), O_RDWR);
    ssize_t got = pread(fd, bytes, size, offset);
    for (ssize_t i = 0; i < got; i++)
        bytes[i] ^= (unsigned char)(0x10 + i);
    ck_assert_int_eq(pwrite(fd, bytes, (size_t)got, offset), got);
    close(fd);
}

const char *tuned_schedule(struct cache_options options, const char *store)
{
    struct digest hardware = key_of(0);
    struct cache *cache = cache_open(test_arena(), &options);
    struct trial_record won = {.problem = "problem", store, "won"};
    if (store)
        ck_assert(cache_store_trials(cache, &hardware, &(trial_records){&won, 1, 1}));
    const char *schedule = cache_find_tuned(cache, &hardware, "problem");
    cache_close(cache);
    return schedule;
}

sqlite3 *run_sql(const char *name, const char *sql)
{
    sqlite3 *handle;
    sqlite3_open(path_of(name), &handle);
    ck_assert_int_eq(sqlite3_exec(handle, sql, NULL, NULL, NULL), SQLITE_OK);
    return handle;
}
