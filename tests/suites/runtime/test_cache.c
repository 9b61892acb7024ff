// The cache by itself: eviction, damage, locks, and the operator's commands.
#include "base/warning.h"
#include "cache/manage.h"
#include "tests/tools/support/support.h"

#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BINARY_BYTES = 100000, EMPTY_BYTES = 60000, NOBODY = 65534 };

static struct error error;
static struct cache_summary summary;
static const char *last_warning;

static void note_warning(const char *message)
{
    last_warning = arena_printf(test_arena(), "%s", message);
}

static const char *path_of(const char *name)
{
    return arena_printf(test_arena(), "%s/%s", test_directory(), name);
}

static struct cache_options options_for(const char *folder, int plans)
{
    return (struct cache_options){.folder = path_of(folder),
                                  .max_bytes =
                                      plans ? EMPTY_BYTES + plans * (BINARY_BYTES + 8000) : 0};
}

static struct digest key_of(int number)
{
    return digest_of(&number, sizeof number);
}

// Plan `number` has one kernel, and both go by the same key.
static struct cached_plan plan_of(struct arena *arena, int number)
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

// As a load does. True for a hit.
static bool load_plan(struct cache_options options, const struct cached_plan *plan)
{
    struct arena arena = {0};
    struct cache *cache = cache_open(&arena, &options);
    bool hit = holds(cache, plan);
    (hit ? cache_use_plan : cache_store_plan)(cache, plan);
    cache_close(cache);
    arena_free(&arena);
    return hit;
}

static bool load_as(struct cache_options options, int number, bool pin)
{
    struct arena arena = {0};
    struct cached_plan plan = plan_of(&arena, number);
    plan.pin = pin;
    bool hit = load_plan(options, &plan);
    arena_free(&arena);
    return hit;
}

static bool load(struct cache_options options, int number)
{
    return load_as(options, number, false);
}

static off_t size_of(const char *name)
{
    struct stat info;
    ck_assert_int_eq(stat(path_of(name), &info), 0);
    return info.st_size;
}

static struct digest digest_of_file(const char *name)
{
    size_t size = (size_t)size_of(name);
    char *bytes = arena_alloc(test_arena(), size + 1, 1);
    int fd = open(path_of(name), O_RDONLY);
    ck_assert_int_eq(read(fd, bytes, size), size);
    close(fd);
    return digest_of(bytes, size);
}

static void spoil(const char *name, off_t offset, size_t size)
{
    unsigned char bytes[4096];
    int fd = open(path_of(name), O_RDWR);
    ssize_t got = pread(fd, bytes, size, offset);
    for (ssize_t i = 0; i < got; i++)
        bytes[i] ^= (unsigned char)(0x10 + i);
    ck_assert_int_eq(pwrite(fd, bytes, (size_t)got, offset), got);
    close(fd);
}

static sqlite3 *run_sql(const char *name, const char *sql)
{
    sqlite3 *handle;
    sqlite3_open(path_of(name), &handle);
    ck_assert_int_eq(sqlite3_exec(handle, sql, NULL, NULL, NULL), SQLITE_OK);
    return handle;
}

START_TEST(evicts_the_least_recently_used_but_not_the_pinned)
{
    struct cache_options options = options_for("a", 3);
    ck_assert(!load_as(options, 1, true) && !load(options, 2) && !load(options, 3));
    ck_assert(load(options, 2) && !load(options, 4));
    ck_assert(load(options, 1) && load(options, 2) && load(options, 4));
    ck_assert(!load(options, 3));
    ck_assert_int_le(size_of("a/cache.db"), options.max_bytes);

    options.max_bytes = 1;
    ck_assert(!load(options, 5) && load(options, 5) && load(options, 1));
    ck_assert(!load(options, 3));
}
END_TEST

START_TEST(reading_does_not_grow_it)
{
    struct cache_options options = options_for("a", 0);
    ck_assert(!load(options, 1) && !load(options, 2));
    off_t size = size_of("a/cache.db");
    for (int i = 0; i < 100; i++)
        ck_assert(load(options, 1 + i % 2));
    ck_assert_int_eq(size_of("a/cache.db"), size);
    struct digest before = digest_of_file("a/cache.db");
    ck_assert(load(options, 2));
    ck_assert_str_eq(digest_of_file("a/cache.db").hex, before.hex);
}
END_TEST

static void expect_repair(struct cache_options options, const char *harm, long where)
{
    for (int number = 1; number <= 2; number++) {
        load(options, number);
        ck_assert_msg(load(options, number), "%s at %ld: %s", harm, where, last_warning);
    }
    ck_assert_msg(cache_prune(options.folder, 0, 0, &summary, &error) &&
                      cache_verify(options.folder, &summary, &error),
                  "%s at %ld: %s", harm, where, error.message);
    load(options, 1);
    load(options, 2);
}

START_TEST(the_first_load_repairs_damage)
{
    struct cache_options options = options_for("a", 0);
    expect_repair(options, "nothing", 0);
    for (off_t page = 0; page < size_of("a/cache.db"); page += page < EMPTY_BYTES ? 4096 : 40960) {
        spoil("a/cache.db", page, 4096);
        expect_repair(options, "a page of rubbish", page);
        spoil("a/cache.db", page + 4090, 1);
        expect_repair(options, "a flipped bit", page + 4090);
    }
    for (off_t size = 0; size < size_of("a/cache.db"); size = size * 3 + 50) {
        ck_assert_int_eq(truncate(path_of("a/cache.db"), size), 0);
        expect_repair(options, "a cut", size);
    }
}
END_TEST

START_TEST(a_hit_in_the_seed_repairs_damage_too)
{
    struct cache_options options = options_for("a", 0);
    ck_assert(!load(options, 1));
    ck_assert(cache_export(options.folder, path_of("seed"), &summary, &error));
    spoil("a/cache.db", size_of("a/cache.db") - 9000, 1);
    ck_assert(!cache_verify(options.folder, &summary, &error));
    options.seed = path_of("seed");
    ck_assert(load(options, 1));
    ck_assert_msg(cache_verify(options.folder, &summary, &error), "%s", error.message);
}
END_TEST

START_TEST(verify_finds_a_flipped_bit)
{
    struct cache_options options = options_for("a", 0);
    ck_assert(!load(options, 1) && !load(options, 2));
    spoil("a/cache.db", size_of("a/cache.db") - 9000, 1);
    ck_assert(!cache_verify(options.folder, &summary, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "checksum"));
    ck_assert(!cache_export(options.folder, path_of("file"), &summary, &error));
    ck_assert_int_ne(access(path_of("file"), F_OK), 0);
    ck_assert(cache_prune(options.folder, 0, 0, &summary, &error));
    ck_assert_int_eq(summary.plans, 1);
    ck_assert(load(options, 1) && !load(options, 2));
}
END_TEST

START_TEST(a_later_release_is_left_alone)
{
    struct cache_options options = options_for("a", 0);
    ck_assert(!load(options, 1));
    sqlite3_close(run_sql("a/cache.db", "PRAGMA user_version = 2"));
    struct digest before = digest_of_file("a/cache.db");
    ck_assert(!load(options, 1) && strstr(last_warning, "later release"));
    ck_assert(!cache_clear(options.folder, NULL, true, &summary, &error));
    ck_assert(!cache_prune(options.folder, 1, 0, &summary, &error));
    ck_assert(!cache_import(path_of("b"), path_of("a/cache.db"), 0, &summary, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "later release"));
    ck_assert_str_eq(digest_of_file("a/cache.db").hex, before.hex);
}
END_TEST

START_TEST(a_lock_is_a_miss_at_worst)
{
    struct cache_options options = options_for("a", 0);
    ck_assert(!load(options, 1) && !load(options, 2));
    sqlite3 *writer = run_sql("a/cache.db", "BEGIN IMMEDIATE");
    ck_assert(load(options, 1));
    sqlite3_close(writer);
    writer = run_sql("a/cache.db", "BEGIN EXCLUSIVE");
    ck_assert(!load(options, 1) && strstr(last_warning, "locked"));
    sqlite3_close(writer);
    ck_assert(load(options, 1) && load(options, 2));
}
END_TEST

START_TEST(a_full_disk_keeps_what_it_has)
{
    struct cache_options options = options_for("a", 0);
    ck_assert(!load(options, 1));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)size_of("a/cache.db"), usual.rlim_max});
    bool hits[] = {load(options, 2), load(options, 2), load(options, 1)};
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert(!hits[0] && !hits[1] && hits[2] && strstr(last_warning, "cannot be written"));
    ck_assert(!load(options, 2) && load(options, 2));
}
END_TEST

// Root may write anything, so it does the work as another user.
static void as_a_user(void (*work)(void))
{
    bool is_root = geteuid() == 0;
    ck_assert(chmod(path_of(".."), 0755) == 0 && chmod(test_directory(), 0755) == 0);
    ck_assert(!is_root || seteuid(NOBODY) == 0);
    work();
    ck_assert(!is_root || seteuid(0) == 0);
}

static void use_read_only(void)
{
    struct cache_options options = options_for("a", 0);
    ck_assert(load(options, 1) && !last_warning);
    ck_assert(!load(options, 3) && !load(options, 3) && load(options, 2));
    ck_assert(cache_verify(options.folder, &summary, &error));
    ck_assert(!cache_clear(options.folder, NULL, false, &summary, &error));
    ck_assert_int_eq(error.code, ERROR_PERMISSION_DENIED);
}

START_TEST(a_read_only_cache_gives_hits)
{
    ck_assert(!load(options_for("a", 0), 1) && !load(options_for("a", 0), 2));
    ck_assert(chmod(path_of("a/cache.db"), 0444) == 0 && chmod(path_of("a"), 0555) == 0);
    as_a_user(use_read_only);
    chmod(path_of("a"), 0755);
}
END_TEST

static void import_into_anothers(void)
{
    ck_assert(!cache_import(path_of("open"), path_of("a/cache.db"), 0, &summary, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "only the owner"));
}

// It takes two users, and so root.
START_TEST(only_the_owner_imports)
{
    ck_assert(!load(options_for("a", 0), 1));
    ck_assert(mkdir(path_of("open"), 0777) == 0 && chmod(path_of("open"), 0777) == 0);
    as_a_user(import_into_anothers);
    struct stat info;
    ck_assert(mkdir(path_of("b"), 0700) == 0 && chown(path_of("b"), NOBODY, NOBODY) == 0);
    ck_assert_int_eq(chmod(path_of("a"), 0700), 0);
    ck_assert_msg(cache_import(path_of("b"), path_of("a/cache.db"), 0, &summary, &error) &&
                      cache_export(path_of("b"), path_of("a/file"), &summary, &error),
                  "%s", error.message);
    ck_assert(stat(path_of("b/cache.db"), &info) == 0 && info.st_uid == NOBODY);
    ck_assert_int_eq(summary.plans, 1);
}
END_TEST

static const char *tuned_schedule(struct cache_options options, const char *store)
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

START_TEST(an_export_can_be_imported_or_be_a_seed)
{
    struct cache_options first = options_for("a", 0), second = options_for("b", 0);
    ck_assert(!load_as(first, 1, true) && !load(first, 2) && !load(second, 3));
    tuned_schedule(first, "fast");
    ck_assert(cache_export(first.folder, path_of("file"), &summary, &error));
    ck_assert(cache_import(second.folder, path_of("file"), 0, &summary, &error));
    ck_assert(load(second, 1) && load(second, 2) && load(second, 3));
    ck_assert(cache_prune(second.folder, 1, 0, &summary, &error) && summary.plans == 1);
    ck_assert(load(second, 1));
    ck_assert_str_eq(tuned_schedule(second, NULL), "fast");

    struct cache_options seeded = options_for("c", 0);
    seeded.seed = path_of("file");
    struct digest before = digest_of_file("file");
    ck_assert(load(seeded, 1) && !load(seeded, 3) && load(seeded, 3));
    ck_assert_str_eq(tuned_schedule(seeded, NULL), "fast");
    ck_assert_str_eq(digest_of_file("file").hex, before.hex);

    spoil("file", size_of("file") - 9000, 1);
    before = digest_of_file("file");
    ck_assert(!cache_import(path_of("d"), path_of("file"), 0, &summary, &error));
    ck_assert_int_ne(access(path_of("d"), F_OK), 0);
    ck_assert_int_eq(load(seeded, 1) + load(seeded, 2), 1);
    ck_assert(load(seeded, 1) && load(seeded, 2));
    ck_assert_str_eq(digest_of_file("file").hex, before.hex);
}
END_TEST

static void zero_page(const char *name, off_t offset)
{
    static const char zeros[4096];
    int fd = open(path_of(name), O_WRONLY);
    ck_assert_int_eq(pwrite(fd, zeros, sizeof zeros, offset), sizeof zeros);
    close(fd);
}

// Makes a cache of two plans, one pinned, and a tuned schedule. Returns the page's table.
static const char *fill_then_zero(const char *folder, int page)
{
    struct cache_options options = options_for(folder, 0);
    ck_assert(!load_as(options, 1, true) && !load(options, 2));
    tuned_schedule(options, "fast");
    const char *name = arena_printf(test_arena(), "%s/cache.db", folder);
    sqlite3 *handle = run_sql(name, "");
    sqlite3_stmt *query;
    sqlite3_prepare_v2(handle, "SELECT ifnull(max(name), '') FROM dbstat WHERE pageno = ?", -1,
                       &query, NULL);
    sqlite3_bind_int(query, 1, page);
    ck_assert_int_eq(sqlite3_step(query), SQLITE_ROW);
    const char *table = arena_printf(test_arena(), "%s", sqlite3_column_text(query, 0));
    sqlite3_finalize(query);
    sqlite3_close(handle);
    zero_page(name, (off_t)(page - 1) * 4096);
    return table;
}

static int hits_expected(const char *table, int page)
{
    enum { LAST_ROOT = 11 };
    if (strcmp(table, "binaries") == 0)
        return page > LAST_ROOT;
    return strcmp(table, "plans") == 0 || strcmp(table, "kernels") == 0 ? 0 : 2;
}

// The pages up to the first binary's first overflow.
START_TEST(a_load_loses_only_what_was_on_a_zeroed_page)
{
    const char *table = fill_then_zero("a", _i);
    struct cache_options options = options_for("a", 0);
    ck_assert_pstr_eq(tuned_schedule(options, NULL), "fast");
    ck_assert_int_eq(load(options, 1) + load(options, 2), hits_expected(table, _i));
    ck_assert(load(options, 1) && load(options, 2));
    ck_assert(cache_prune(options.folder, 0, 0, &summary, &error));
    ck_assert_int_eq(summary.pinned, strcmp(table, "uses") != 0);
    ck_assert_int_eq(summary.trials, strcmp(table, "trials") != 0);
    ck_assert_int_eq(access(path_of("a/cache.db.damaged"), F_OK), 0);
}
END_TEST

START_TEST(a_seed_is_read_around_a_zeroed_page)
{
    const char *table = fill_then_zero("a", _i);
    struct cache_options options = {.seed = path_of("a/cache.db")};
    struct digest before = digest_of_file("a/cache.db");
    ck_assert_pstr_eq(tuned_schedule(options, NULL), "fast");
    ck_assert_int_eq(load(options, 1) + load(options, 2), hits_expected(table, _i));
    ck_assert_str_eq(digest_of_file("a/cache.db").hex, before.hex);
}
END_TEST

START_TEST(loads_that_meet_damage_together_keep_the_damaged_file)
{
    fill_then_zero("a", 1);
    struct digest damaged = digest_of_file("a/cache.db");
    for (int i = 0; i < 4; i++) {
        if (fork() == 0) {
            load(options_for("a", 0), 3 + i);
            _exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        ck_assert_int_eq(status, 0);
    ck_assert_str_eq(digest_of_file("a/cache.db.damaged").hex, damaged.hex);
    ck_assert(cache_verify(path_of("a"), &summary, &error));
    ck_assert(summary.pinned == 1 && summary.trials == 1);
}
END_TEST

START_TEST(a_repair_that_cannot_finish_changes_nothing)
{
    fill_then_zero("a", 1);
    struct cache_options options = options_for("a", 0);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    struct digest damaged = digest_of_file("a/cache.db");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, usual.rlim_max});
    bool hit = load(options, 1);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert(hit);
    ck_assert_str_eq(digest_of_file("a/cache.db").hex, damaged.hex);
    ck_assert(cache_prune(options.folder, 0, 0, &summary, &error));
    ck_assert_msg(strstr(summary.repair, "lost nothing"), "%s", summary.repair);
}
END_TEST

START_TEST(clear_keeps_tuning_unless_told)
{
    struct cache_options options = options_for("a", 0);
    ck_assert(!load_as(options, 1, true) && !load_as(options, 2, true));
    tuned_schedule(options, "fast");
    ck_assert(!cache_clear(options.folder, "nonsense", true, &summary, &error));
    const char *start = arena_string(test_arena(), key_of(2).hex, 12);
    ck_assert(cache_clear(options.folder, start, false, &summary, &error));
    ck_assert(load(options, 1) && !load(options, 2));
    ck_assert(cache_clear(options.folder, NULL, false, &summary, &error));
    ck_assert(summary.plans == 0 && summary.binaries == 0 && summary.tuned == 1);
    ck_assert_int_le(size_of("a/cache.db"), EMPTY_BYTES);
    ck_assert(cache_clear(options.folder, NULL, true, &summary, &error) && summary.tuned == 0);
}
END_TEST

START_TEST(a_new_drivers_plan_takes_over_the_pin)
{
    struct cache_options options = options_for("a", 0);
    struct cached_plan updated = plan_of(test_arena(), 2);
    updated.hash = key_of(1);
    updated.driver = "2";
    updated.pin = true;
    ck_assert(!load_as(options, 1, true) && !load_plan(options, &updated));
    ck_assert(cache_prune(options.folder, 0, 0, &summary, &error));
    ck_assert(summary.plans == 1 && summary.pinned == 1 && load_plan(options, &updated));
}
END_TEST

Suite *test_suite(void)
{
    warnings_go_to(note_warning);
    Suite *suite = suite_create("cache");
    TCase *cases = tcase_create("cache");
    tcase_add_test(cases, evicts_the_least_recently_used_but_not_the_pinned);
    tcase_add_test(cases, reading_does_not_grow_it);
    tcase_add_test(cases, the_first_load_repairs_damage);
    tcase_add_test(cases, a_hit_in_the_seed_repairs_damage_too);
    tcase_add_test(cases, verify_finds_a_flipped_bit);
    tcase_add_test(cases, a_later_release_is_left_alone);
    tcase_add_test(cases, a_lock_is_a_miss_at_worst);
    tcase_add_test(cases, a_full_disk_keeps_what_it_has);
    tcase_add_test(cases, a_read_only_cache_gives_hits);
    if (geteuid() == 0)
        tcase_add_test(cases, only_the_owner_imports);
    tcase_add_test(cases, an_export_can_be_imported_or_be_a_seed);
    tcase_add_loop_test(cases, a_load_loses_only_what_was_on_a_zeroed_page, 1, 14);
    tcase_add_loop_test(cases, a_seed_is_read_around_a_zeroed_page, 1, 14);
    tcase_add_test(cases, loads_that_meet_damage_together_keep_the_damaged_file);
    tcase_add_test(cases, a_repair_that_cannot_finish_changes_nothing);
    tcase_add_test(cases, clear_keeps_tuning_unless_told);
    tcase_add_test(cases, a_new_drivers_plan_takes_over_the_pin);
    suite_add_tcase(suite, cases);
    return suite;
}
