// The cache by itself: eviction, locks, permissions, and the operator's commands.
#include "base/warning.h"
#include "tests/suites/runtime/cache_fixture.h"
#include "tests/tools/support/support.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOBODY = 65534 };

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
    tcase_add_test(cases, a_later_release_is_left_alone);
    tcase_add_test(cases, a_lock_is_a_miss_at_worst);
    tcase_add_test(cases, a_full_disk_keeps_what_it_has);
    tcase_add_test(cases, a_read_only_cache_gives_hits);
    if (geteuid() == 0)
        tcase_add_test(cases, only_the_owner_imports);
    tcase_add_test(cases, an_export_can_be_imported_or_be_a_seed);
    tcase_add_test(cases, clear_keeps_tuning_unless_told);
    tcase_add_test(cases, a_new_drivers_plan_takes_over_the_pin);
    suite_add_tcase(suite, cases);
    return suite;
}
