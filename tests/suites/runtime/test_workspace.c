// One workspace under two plans and changing sizes, and the pace as those change.
#include "base/util.h"
#include "compile/build.h"
#include "run/installed.h"
#include "tests/suites/runtime/plans.h"
#include "tests/tools/support/support.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MOST = 1024, PORT_BYTES = MOST * sizeof(int) };

// Each group gives the count of groups, plus its counter, and dirties what follows the counters.
static const char source[] =
    "typedef struct { int count; } sizes;\n"
    "__kernel __attribute__((reqd_work_group_size(1, 1, 1)))\n"
    "void probe(__global char *arena, ulong at, __global char *y, ulong y_at, sizes s, uint "
    "first)\n"
    "{\n"
    "    int i = get_group_id(0) + first;\n"
    "    ((__global int *)(y + y_at))[i] = s.count + ((__global int *)arena)[i];\n"
    "    ((__global int *)(arena + at))[i] = -1;\n"
    "}\n";

static struct error error;

static void open_sizes(struct plan *plan)
{
    enum { COUNT, INT_BYTES, BYTES, TWICE };
    struct plan_sizes *sizes = &plan->sizes;
    const struct size_step steps[] = {{SIZE_EXTENT, 0, 0},
                                      {SIZE_NUMBER, sizeof(int), 0},
                                      {SIZE_PRODUCT, COUNT, INT_BYTES},
                                      {SIZE_SUM, BYTES, BYTES}};
    const struct open_field fields[] = {
        {FIELD_INPUT_EXTENT, .step = COUNT},  {FIELD_GROUPS, .step = COUNT},
        {FIELD_SIZE, .step = COUNT},          {FIELD_OUTPUT_BYTES, .step = BYTES},
        {FIELD_OFFSET, .step = BYTES},        {FIELD_TRAFFIC, .step = BYTES},
        {FIELD_COUNTER_BYTES, .step = BYTES}, {FIELD_ARENA_BYTES, .step = TWICE}};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        list_push(test_arena(), &sizes->steps, steps[i]);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        list_push(test_arena(), &sizes->fields, fields[i]);
}

static int write_executable(struct device *device)
{
    struct arena *arena = test_arena();
    const struct target *target = device_target(device);
    struct executable executable = {.identity = target_identity(target),
                                    .device_name = target->name};
    struct plan *plan = &executable.plan;
    struct plan_launch launch = {0};
    list_push(arena, &launch.arguments, (struct plan_argument){.space = SPACE_ARENA});
    list_push(arena, &launch.arguments, (struct plan_argument){SPACE_OUTPUT, .is_written = true});
    list_push(arena, &launch.sizes, 0);
    list_push(arena, &plan->launches, launch);
    list_push(arena, &plan->programs, (struct plan_program){"probe", source, 1, 0});
    list_push(arena, &plan->inputs, (struct plan_port){"x", .shape = SHAPE(0), .open_axes = 1});
    list_push(arena, &plan->outputs, (struct plan_port){.name = "y"});
    open_sizes(plan);
    struct code_set set = code_set_for(arena, target);
    executable.codes = code_set_add(&set, plan);
    ck_assert_msg(build_here(device, &set, &error), "%s", error.message);
    return executable_write(&executable, &error);
}

// Returns whether the workspace had to grow.
static bool run(struct instance *instance, struct region *region, int count)
{
    struct binding input = {0}, output = {.region = region};
    instance_resize(instance, &SHAPE(count));
    instance_place(instance, &input, &output);
    bool grows = !workspace_suffices(instance->workspace);
    workspace_aim_high(instance->workspace);
    ck_assert(!grows || workspace_refit(instance->workspace, &error));
    instance_begin(instance, &input, &output, false);
    ck_assert_msg(instance_step(instance, 0, 0, &error) == STEP_DONE, "%s", error.message);
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(((int *)region_base(region))[i], count);
    return grows;
}

START_TEST(counters_are_zero_whatever_ran_before)
{
    struct device *device = open_test_device();
    struct workspace *workspace = workspace_create(device, 2);
    int fd = write_executable(device);
    struct instance *instances[2];
    for (int i = 0; i < 2; i++) {
        instances[i] = instance_install_in(workspace, fd, NULL, NULL, &error);
        ck_assert_msg(instances[i], "%s", error.message);
    }
    void *pages =
        mmap(NULL, PORT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct region *region = region_wrap(device, pages, PORT_BYTES);
    const int counts[] = {10, 100, 10, 100, 100, 0, MOST, 1, MOST};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        ck_assert_int_eq(run(instances[i % 2], region, counts[i]), i == 0);
    region_release(region);
    munmap(pages, PORT_BYTES);
    instance_release(instances[0]);
    instance_release(instances[1]);
    workspace_release(workspace);
    close(fd);
    ck_assert_int_eq(device_bytes(device), 0);
    device_close(device);
}
END_TEST

START_TEST(a_state_that_keeps_growing_is_seldom_moved)
{
    enum { STEP = 768, STEPS = 10000 };
    struct device *device = open_test_device();
    struct workspace *workspace = workspace_create(device, 1);
    struct slab *state = &workspace->slabs[SLAB_PORTS];
    for (; state->kept < (int64_t)STEP * STEPS; state->kept += STEP) {
        state->needed = state->kept + STEP;
        workspace_aim_high(workspace);
        if (!workspace_suffices(workspace))
            ck_assert(workspace_refit(workspace, &error));
    }
    ck_assert_uint_lt(workspace->refits, 15);
    ck_assert_int_le(workspace_bytes(workspace), state->kept * 3 / 2);
    workspace_release(workspace);
    device_close(device);
}
END_TEST

// The groups stay as many, and each has 64 times the work.
START_TEST(steps_keep_their_length_as_sizes_change)
{
    enum { GROUPS = 1000, GROUP_NS = 1000, GROWTH = 64, BUDGET_NS = 2000000 };
    const struct target target = {.is_cpu = true, .shares_host_memory = true, .compute_units = 2};
    struct plan plan = {0};
    list_push(test_arena(), &plan.launches,
              (struct plan_launch){.groups = GROUPS, .bytes = 4 << 20});
    struct pace pace = pace_guess(test_arena(), &plan, &target);
    struct cursor start = {0}, end = {1, 0};
    pace_learn(&pace, start, end, (int64_t)GROUPS * GROUP_NS);
    ck_assert_int_eq(pace_step(&pace, start, pace.plan->launches.count, BUDGET_NS).launch, 1);
    plan.launches.items[0].bytes *= GROWTH;
    pace_resize(&pace, 0);
    int64_t step_ns =
        pace_step(&pace, start, pace.plan->launches.count, BUDGET_NS).group * GROUP_NS * GROWTH;
    ck_assert(step_ns > BUDGET_NS * 9 / 10 && step_ns <= BUDGET_NS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("workspace");
    TCase *cases = tcase_create("workspace");
    tcase_add_test(cases, counters_are_zero_whatever_ran_before);
    tcase_add_test(cases, a_state_that_keeps_growing_is_seldom_moved);
    tcase_add_test(cases, steps_keep_their_length_as_sizes_change);
    suite_add_tcase(suite, cases);
    return suite;
}
