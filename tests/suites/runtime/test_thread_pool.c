// The threads that share a launch on a CPU.
#include "device/thread_pool.h"
#include "tests/tools/support/support.h"

#include <stdatomic.h>
#include <unistd.h>

enum { MAX_GROUPS = 300, LAUNCHES = 10000 };

static atomic_int mistakes;

static void count_runs(void *context, int64_t first, int64_t count)
{
    atomic_int *runs = context;
    mistakes += count < 1;
    for (int64_t group = first; group < first + count; group++)
        runs[group]++;
}

// Launches in a row differ in their context.
static void check_launch(struct thread_pool *pool, int turn)
{
    static atomic_int counts[2][MAX_GROUPS];
    atomic_int *runs = counts[turn % 2];
    int first = turn % 7, count = 1 + turn % (MAX_GROUPS - 7);
    double group_ns = (double[]){0, 10, 100, 3e3, 1e6}[turn % 5];
    thread_pool_run(pool, count_runs, runs, first, count, &group_ns);
    for (int group = 0; group < MAX_GROUPS; group++)
        mistakes += atomic_exchange(&runs[group], 0) != (group >= first && group < first + count);
}

START_TEST(each_group_runs_once)
{
    struct thread_pool *pool = thread_pool_start(_i * _i);
    for (int turn = 0; turn < LAUNCHES; turn++) {
        check_launch(pool, turn);
        if (turn % 1000 == 0)
            usleep(1000); // the others fall asleep
    }
    thread_pool_stop(pool);
    ck_assert_int_eq(mistakes, 0);
}
END_TEST

static void count_runs_late(void *context, int64_t first, int64_t count)
{
    usleep(gettid() == getpid() ? 100 : 2000);
    count_runs(context, first, count);
}

// Such a member gets the leader's core.
START_TEST(a_launch_waits_for_members_that_do_not_run)
{
    enum { GROUPS = 6, TURNS = 20 };
    struct thread_pool *pool = thread_pool_start(3);
    atomic_int runs[GROUPS] = {0};
    for (int turn = 1; turn <= TURNS; turn++) {
        thread_pool_run(pool, count_runs_late, runs, 0, GROUPS, &(double){0});
        for (int group = 0; group < GROUPS; group++)
            ck_assert_int_eq(runs[group], turn);
    }
    thread_pool_stop(pool);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pool");
    TCase *cases = tcase_create("pool");
    tcase_add_loop_test(cases, each_group_runs_once, 1, 5);
    tcase_add_test(cases, a_launch_waits_for_members_that_do_not_run);
    suite_add_tcase(suite, cases);
    return suite;
}
