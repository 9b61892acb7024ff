// Steps keep near their budget on a simulated device, however wrong the first guesses are.
#include "base/util.h"
#include "run/pace.h"
#include "tests/tools/support/support.h"

enum { BUDGET_NS = 2000000, STEP_NS = 20000, LAUNCHES = 200 };

static const struct target two_cores = {
    .is_cpu = true, .shares_host_memory = true, .compute_units = 2};

static struct pace pace_of(int launches, int64_t groups, int64_t bytes)
{
    struct plan *plan = arena_new(test_arena(), struct plan, 1);
    for (int i = 0; i < launches; i++)
        list_push(test_arena(), &plan->launches,
                  (struct plan_launch){.groups = groups, .bytes = bytes});
    return pace_guess(test_arena(), plan, &two_cores);
}

struct steps {
    int count, too_long;
};

static struct steps run(struct pace *pace, const int64_t *group_ns)
{
    struct steps steps = {0};
    for (struct cursor from = {0}; from.launch < pace->plan->launches.count; steps.count++) {
        struct cursor to = pace_step(pace, from, pace->plan->launches.count, BUDGET_NS);
        int64_t elapsed = STEP_NS;
        for (int i = from.launch; i < launches_until(to); i++)
            elapsed += groups_between(pace->plan, i, from, to).count * group_ns[i];
        pace_learn(pace, from, to, elapsed);
        steps.too_long += elapsed > (int64_t)2 * BUDGET_NS;
        from = to;
    }
    return steps;
}

static const int64_t *all_taking(int64_t group_ns)
{
    int64_t *times = arena_new(test_arena(), int64_t, LAUNCHES);
    for (int i = 0; i < LAUNCHES; i++)
        times[i] = group_ns;
    return times;
}

// As in a sort: passes that stream through memory, and then a gather of as many bytes.
START_TEST(a_first_run_is_cut_well)
{
    const int64_t group_ns[] = {20000, 4000, 4000, 4000, 4000, 150000};
    struct pace pace = pace_of(COUNT_OF(group_ns), 2000, 128 << 20);
    for (int i = 0; i < 3; i++) {
        struct steps steps = run(&pace, group_ns);
        ck_assert_int_eq(steps.too_long, 0);
        ck_assert_int_lt(steps.count, 250); // the work fills 186
    }
}
END_TEST

START_TEST(harder_data_overruns_few_steps)
{
    struct pace pace = pace_of(LAUNCHES, 1, 1 << 20);
    for (int i = 0; i < 10; i++)
        run(&pace, all_taking(50000));
    ck_assert_int_le(run(&pace, all_taking(500000)).too_long, 1);
}
END_TEST

START_TEST(a_small_model_soon_takes_one_step)
{
    struct pace pace = pace_of(LAUNCHES, 4, 100 << 10);
    run(&pace, all_taking(1000));
    run(&pace, all_taking(1000));
    ck_assert_int_eq(run(&pace, all_taking(1000)).count, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pace");
    TCase *tcase = tcase_create("pace");
    tcase_add_test(tcase, a_first_run_is_cut_well);
    tcase_add_test(tcase, harder_data_overruns_few_steps);
    tcase_add_test(tcase, a_small_model_soon_takes_one_step);
    suite_add_tcase(suite, tcase);
    return suite;
}
