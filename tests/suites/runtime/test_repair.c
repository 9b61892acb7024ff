// A damaged cache file: what finds the damage, and what a repair keeps.
#include "base/warning.h"
#include "tests/suites/runtime/cache_fixture.h"
#include "tests/tools/support/support.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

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

Suite *test_suite(void)
{
    warnings_go_to(note_warning);
    Suite *suite = suite_create("repair");
    TCase *cases = tcase_create("repair");
    tcase_add_test(cases, the_first_load_repairs_damage);
    tcase_add_test(cases, a_hit_in_the_seed_repairs_damage_too);
    tcase_add_test(cases, verify_finds_a_flipped_bit);
    tcase_add_loop_test(cases, a_load_loses_only_what_was_on_a_zeroed_page, 1, 14);
    tcase_add_loop_test(cases, a_seed_is_read_around_a_zeroed_page, 1, 14);
    tcase_add_test(cases, loads_that_meet_damage_together_keep_the_damaged_file);
    tcase_add_test(cases, a_repair_that_cannot_finish_changes_nothing);
    suite_add_tcase(suite, cases);
    return suite;
}
