// The limits of a cgroup and of those above it, in both versions; and the kinds of cores.
#include "base/cgroup.h"
#include "base/cores.h"
#include "base/folder.h"
#include "base/util.h"
#include "tests/tools/support/support.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *groups, *limits[2][2];
    int64_t lowest;
} hierarchies[] = {
    {"0::/a/b\n", {{"a/b/memory.max", "max\n"}, {"a/memory.max", "700\n"}}, 700},
    {"0::/a/b\n", {{"a/b/memory.high", "600\n"}, {"a/memory.max", "700\n"}}, 600},
    {"0::/\n", {{"memory.max", "500\n"}, {"other/memory.max", "1\n"}}, 500},
    {"0::/a\n", {{"a/memory.max", "max\n"}, {"a/b/memory.max", "1\n"}}, INT64_MAX},
    {"5:cpu:/c\n4:memory:/a/b\n0::/\n",
     {{"memory/a/memory.limit_in_bytes", "400\n"}, {"memory/c/memory.limit_in_bytes", "1\n"}},
     400},
    // A container of version 1 is told the host's path, and has its own cgroup mounted.
    {"4:memory:/docker/a\n", {{"memory/memory.limit_in_bytes", "300\n"}, {"other", "1\n"}}, 300},
};

static void write_file(const char *folder, const char *name, const char *text)
{
    const char *path = arena_printf(test_arena(), "%s/%s/%s", test_directory(), folder, name);
    ck_assert(folder_make(arena_string(test_arena(), path, (size_t)(strrchr(path, '/') - path))));
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

START_TEST(the_lowest_cgroup_limit_counts)
{
    write_file("proc/self", "cgroup", hierarchies[_i].groups);
    for (int i = 0; i < 2; i++)
        write_file("sys/fs/cgroup", hierarchies[_i].limits[i][0], hierarchies[_i].limits[i][1]);
    ck_assert_int_eq(cgroup_memory(test_directory()), hierarchies[_i].lowest);
}
END_TEST

static const struct {
    const char *groups, *limits[2][2];
    int64_t cores;
} quotas[] = {
    {"0::/a/b\n", {{"a/b/cpu.max", "max 100000\n"}, {"a/cpu.max", "250000 100000\n"}}, 3},
    {"0::/a/b\n", {{"a/b/cpu.max", "1000 50000\n"}, {"a/cpu.max", "400000 100000\n"}}, 1},
    {"3:cpuset:/b\n2:cpu,cpuacct:/a\n",
     {{"cpu/a/cpu.cfs_quota_us", "40000\n"}, {"cpu/a/cpu.cfs_period_us", "20000\n"}},
     2},
    {"2:cpu:/a\n",
     {{"cpu/a/cpu.cfs_quota_us", "-1\n"}, {"cpu/a/cpu.cfs_period_us", "100000\n"}},
     INT64_MAX},
};

START_TEST(a_quota_counts_in_whole_cores)
{
    write_file("proc/self", "cgroup", quotas[_i].groups);
    for (int i = 0; i < 2; i++)
        write_file("sys/fs/cgroup", quotas[_i].limits[i][0], quotas[_i].limits[i][1]);
    ck_assert_int_eq(cgroup_cores(test_directory()), quotas[_i].cores);
}
END_TEST

static const struct {
    const char *first, *second; // capacities
    int units;
} pairs[] = {
    {"1024\n", "341\n", 4}, {"1024\n", "980\n", 0}, {"8\n", "1024\n", 8}, {"1024\n", "", 0}};

START_TEST(a_big_core_counts_as_several_little_ones)
{
    cpu_set_t cores;
    ck_assert_int_eq(sched_getaffinity(0, sizeof cores, &cores), 0);
    int count = 0;
    for (size_t core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &cores) && count++ >= 2)
            CPU_CLR(core, &cores);
        if (CPU_ISSET(core, &cores))
            write_file(arena_printf(test_arena(), "sys/devices/system/cpu/cpu%zu", core),
                       "cpu_capacity", count == 1 ? pairs[_i].first : pairs[_i].second);
    }
    ck_assert_int_eq(sched_setaffinity(0, sizeof cores, &cores), 0);
    ck_assert_int_eq(little_units(test_directory(), 2), count > 1 ? pairs[_i].units : 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cgroup");
    TCase *tcase = tcase_create("limits");
    tcase_add_loop_test(tcase, the_lowest_cgroup_limit_counts, 0, COUNT_OF(hierarchies));
    tcase_add_loop_test(tcase, a_quota_counts_in_whole_cores, 0, COUNT_OF(quotas));
    tcase_add_loop_test(tcase, a_big_core_counts_as_several_little_ones, 0, COUNT_OF(pairs));
    suite_add_tcase(suite, tcase);
    return suite;
}
