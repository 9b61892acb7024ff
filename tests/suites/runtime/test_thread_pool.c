// The threads that share a launch on a CPU.
#include "device/thread_pool.h"
#include "tests/tools/support/support.h"

#include <stdatomic.h>
#include <unistd.h>

enum { MAX_GROUPS = 300, LAUNCHES = 20000, FAULT = -5 };

static atomic_int runs[MAX_GROUPS], busy[MAX_POOL_THREADS], mistakes;
static atomic_long first_count;

// Fails at the group that `context` points to.
static int count_runs(void *context, int member, int64_t first, int64_t count)
{
    mistakes += count < 1 || busy[member]++ != 0;
    long widest = 0;
    if (!atomic_compare_exchange_strong(&first_count, &widest, count))
        mistakes += count > widest;
    for (int64_t group = first; group < first + count; group++)
        runs[group]++;
    busy[member]--;
    const int *faulty = context;
    return *faulty >= first && *faulty < first + count ? FAULT : 0;
}

static void check_launch(struct thread_pool *pool, int turn)
{
    int first = turn % 7, count = 1 + turn % (MAX_GROUPS - 7);
    int faulty = turn % 5 == 0 ? first + turn / 5 % count : -1;
    double group_ns = (double[]){0, 10, 3e3, 1e6}[turn % 4];
    first_count = 0;
    int status = thread_pool_run(pool, count_runs, &faulty, first, count, &group_ns);
    mistakes += status != (faulty < 0 ? 0 : FAULT);
    for (int group = 0; group < MAX_GROUPS; group++)
        mistakes += atomic_exchange(&runs[group], 0) != (group >= first && group < first + count);
}

START_TEST(each_group_runs_once)
{
    struct thread_pool *pool = thread_pool_start(_i);
    for (int turn = 0; turn < LAUNCHES; turn++) {
        check_launch(pool, turn);
        if (turn % 1000 == 0)
            usleep(1000); // the others fall asleep
    }
    thread_pool_stop(pool);
    ck_assert_int_eq(mistakes, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pool");
    TCase *cases = tcase_create("pool");
    tcase_add_loop_test(cases, each_group_runs_once, 1, 5);
    suite_add_tcase(suite, cases);
    return suite;
}
