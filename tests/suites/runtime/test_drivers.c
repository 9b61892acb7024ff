// Runs on devices that keep their own memory, import the host's, or fail, through the test driver.
#include "compile/build.h"
#include "compile/direct.h"
#include "compile/join.h"
#include "tests/suites/runtime/plans.h"
#include "tests/tools/support/support.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static float x[CHAIN_LENGTH], y[CHAIN_LENGTH];
static struct error error;

static struct direct *open_chain(struct device *device)
{
    const char *steps[] = {"v + 1", "v + 1", "v + 1", "v + 1", "v + 1",
                           "v + 1", "v + 1", "v + 1", "v + 1", "v + 1"};
    struct plan plan = chain_plan(steps, 10, "");
    struct direct_options options = {.cache_folder = test_directory(), .guards = true};
    return direct_open(device, &plan, &options, &error);
}

static bool run(struct direct *direct, float first)
{
    for (int i = 0; i < CHAIN_LENGTH; i++)
        x[i] = first + (float)i;
    if (!direct_run(direct, (const void *[]){x}, (void *[]){y}, &error))
        return false;
    for (int i = 0; i < CHAIN_LENGTH; i++)
        ck_assert_float_eq(y[i], x[i] + 10);
    return true;
}

static const struct {
    const char *settings;
    enum target_kind kind;
    int transfers, flushes;
} devices[] = {
    {"preset=nvidia", TARGET_NVIDIA, 2, 0},
    {"preset=mali-g610", TARGET_MALI, 0, 1},
    {"preset=intel-xe", TARGET_INTEL, 0, 0},
};

START_TEST(tensors_move_only_where_they_must)
{
    use_test_driver(devices[_i].settings);
    struct device *device = open_test_device();
    ck_assert_int_eq(device_target(device)->kind, devices[_i].kind);
    struct direct *direct = open_chain(device);
    ck_assert_msg(direct && run(direct, 1) && run(direct, 2), "%s", error.message);
    forget_driver_calls();
    ck_assert(direct_repeat(direct, &error));
    ck_assert_int_eq(driver_calls("transfer"), devices[_i].transfers);
    ck_assert_int_eq(driver_calls("flush"), devices[_i].flushes);
    ck_assert_int_eq(driver_calls("finish"), 1);
    ck_assert_int_eq(driver_calls("allocate"), 0);
    direct_close(direct);
    device_close(device);
}
END_TEST

// Two chains of one launch each: the second's input and the first's output can move meanwhile.
static struct plan two_chains(int64_t bytes)
{
    struct plan plan = chain_plan((const char *[]){"v + 1", "v + 2"}, 2, "");
    plan.inputs.items[0].bytes = plan.outputs.items[0].bytes = bytes;
    list_push(test_arena(), &plan.inputs, plan.inputs.items[0]);
    list_push(test_arena(), &plan.outputs, plan.outputs.items[0]);
    for (int i = 0; i < 2; i++) {
        struct plan_launch *launch = &plan.launches.items[i];
        launch->groups = bytes / (int64_t)sizeof(float);
        launch->arguments.items[0] = (struct plan_argument){SPACE_INPUT, .port = i, .bytes = bytes};
        launch->arguments.items[1] = (struct plan_argument){SPACE_OUTPUT, .port = i};
    }
    return plan;
}

START_TEST(large_tensors_move_beside_launches)
{
    enum { COUNT = 1 << 18 };
    static float in[2][COUNT], out[2][COUNT];
    use_test_driver("discrete=1");
    struct device *device = open_test_device();
    struct plan plan = two_chains(sizeof in[0]);
    for (int turn = 0, wrong = 0; turn < 6; turn++) {
        struct direct_options options = {test_directory(), .guards = true, .split = turn % 2};
        for (int i = 0; i < COUNT; i++)
            in[0][i] = -(in[1][i] = (float)(i + turn));
        ck_assert_msg(direct_run_once(device, &plan, &options, (const void *[]){in[0], in[1]},
                                      (void *[]){out[0], out[1]}, &error),
                      "%s", error.message);
        for (int i = 0; i < COUNT; i++)
            wrong += out[0][i] != in[0][i] + 1 || out[1][i] != in[1][i] + 2;
        ck_assert_int_eq(wrong, 0);
    }
    ck_assert_int_gt(driver_calls("flush"), 0);
    ck_assert_int_eq(device_bytes(device), 0);
    device_close(device);
}
END_TEST

static void a_load_survives(struct device *device, const char *kind, const char *fault,
                            enum error_code code)
{
    set_driver_fault(kind, fault);
    ck_assert_ptr_null(open_chain(device));
    ck_assert_msg(error.code == code, "%s", error.message);
    ck_assert_int_eq(device_bytes(device), 0);
    set_driver_fault(kind, "");
}

static void a_run_survives(struct direct *direct, const char *kind, const char *fault)
{
    set_driver_fault(kind, fault);
    ck_assert(!run(direct, 1));
    ck_assert_int_eq(error.code, ERROR_DEVICE_LOST);
    set_driver_fault(kind, "");
}

START_TEST(failures_are_errors)
{
    use_test_driver("discrete=1");
    struct device *device = open_test_device();
    a_load_survives(device, "build", "action=fail", ERROR_COMPILE_FAILED);
    a_load_survives(device, "allocate", "action=fail;match=device", ERROR_LIMIT_EXCEEDED);
    a_load_survives(device, "allocate", "action=fail;match=device;after=1", ERROR_LIMIT_EXCEEDED);

    // The device has kept the program, and would not ask the driver to load it again.
    device_close(device);
    device = open_test_device();
    set_driver_fault("load", "action=fail;times=1");
    forget_driver_calls();
    struct direct *direct = open_chain(device);
    ck_assert_msg(direct && run(direct, 3), "%s", error.message);
    ck_assert_int_eq(driver_calls("build"), 1); // a refused binary is built again

    a_run_survives(direct, "launch", "action=fail;after=3");
    a_run_survives(direct, "transfer", "action=fail;match=write");
    a_run_survives(direct, "finish", "action=fail");
    direct_close(direct);
    device_close(device);
}
END_TEST

// In a child, since a process that has used a driver cannot fork builders.
static struct target probe_test_target(void)
{
    struct target *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        *shared = *device_target(open_test_device());
        _exit(0);
    }
    wait(NULL);
    return *shared;
}

// As the tuner builds: a kernel that the compiler refuses or crashes on is left out.
START_TEST(a_builder_finds_the_kernel_at_fault)
{
    static const char *const actions[] = {"fail", "crash"};
    use_test_driver("");
    struct target target = probe_test_target();
    struct plan plan = chain_plan((const char *[]){"v + 1", "v + 22", "v + 333"}, 3, "");
    struct code_set set = code_set_for(test_arena(), &target);
    struct code **codes = code_set_add(&set, &plan);
    struct builders builders = {{{NULL, test_directory()}, &target}, .count = 1};
    set_driver_fault("build", arena_printf(test_arena(), "action=%s;match=v + 22", actions[_i]));
    ck_assert(!build_in_children(&builders, &set, &error));
    ck_assert_int_eq(error.code, ERROR_COMPILE_FAILED);
    builders.keep_going = true;
    ck_assert_msg(build_in_children(&builders, &set, &error), "%s", error.message);
    ck_assert(codes[0]->binary && codes[1]->refusal && codes[2]->binary);
}
END_TEST

static bool hang(struct device *device, void *context, FILE *report, struct error *outcome)
{
    (void)device, (void)context, (void)report, (void)outcome;
    return pause();
}

START_TEST(a_child_that_hangs_is_killed)
{
    use_test_driver("");
    struct target target = probe_test_target();
    struct child_device device = {{NULL, test_directory()}, &target};
    struct patience limits[] = {{.silence_ns = 300000000}, {.deadline_ns = 1}};
    struct child child;
    struct wire report;
    ck_assert(child_start(&child, &device, hang, NULL, &error));
    ck_assert(!child_finish(&child, limits[_i], test_arena(), &report, &error));
    ck_assert_int_eq(error.code, _i ? ERROR_DEADLINE_EXCEEDED : ERROR_COMPILE_FAILED);
}
END_TEST

// Tiger Lake and Alder Lake-N as Intel's driver gave them until 2023 and since, and Comet Lake.
START_TEST(intels_driver_tells_the_generation)
{
    static const int versions[] = {0x000c0000, 0x03010000, 0x0240c000};
    use_test_driver(arena_printf(test_arena(),
                                 "preset=intel-xe;name=Intel(R) UHD Graphics;intel_ip=%d;"
                                 "extensions=cl_intel_device_attribute_query",
                                 versions[_i]));
    ck_assert_int_eq(probe_test_target().generation, _i < 2 ? INTEL_XE : INTEL_GEN9);
}
END_TEST

#define KHR_DOTS "extensions=cl_khr_integer_dot_product"
static const struct {
    const char *settings;
    enum dot_product expected;
} dot_products[] = {
    {"preset=mali-g52-mesa;" KHR_DOTS, DOT_NONE},
    {"preset=mali-g610-mesa;signed_dots=1;" KHR_DOTS, DOT_KHR},
    {"preset=adreno-740-mesa;mixed_dots=1;" KHR_DOTS, DOT_KHR_MIXED},
    {"preset=intel-gen9;signed_dots=1;" KHR_DOTS, DOT_NONE},
    {"preset=mali-g610;signed_dots=1;" KHR_DOTS " cl_arm_integer_dot_product_int8", DOT_ARM},
    {"preset=adreno-740;extensions=cl_qcom_dot_product8 cl_khr_integer_dot_product", DOT_QCOM},
};

START_TEST(only_quick_dot_products_are_used)
{
    use_test_driver(dot_products[_i].settings);
    ck_assert_int_eq(probe_test_target().dot_product, dot_products[_i].expected);
}
END_TEST

START_TEST(kernels_that_require_a_subgroup_size_come_last)
{
    struct code wide = {.program = {"a", "intel_reqd_sub_group_size(16)\n", 16, 0}, .entry = "a1"};
    struct code other = {.program = {"b", "any size\n", 64, 0}, .entry = "b1"};
    const char *source = join_sources(test_arena(), (struct code *[]){&wide, &other}, 2);
    ck_assert_ptr_nonnull(strstr(source, other.program.source));
    ck_assert_ptr_nonnull(strstr(strstr(source, other.program.source), wide.program.source));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("drivers");
    TCase *cases = tcase_create("drivers");
    tcase_add_loop_test(cases, tensors_move_only_where_they_must, 0,
                        sizeof devices / sizeof *devices);
    tcase_add_test(cases, large_tensors_move_beside_launches);
    tcase_add_test(cases, failures_are_errors);
    tcase_add_loop_test(cases, a_builder_finds_the_kernel_at_fault, 0, 2);
    tcase_add_loop_test(cases, a_child_that_hangs_is_killed, 0, 2);
    tcase_add_loop_test(cases, intels_driver_tells_the_generation, 0, 3);
    tcase_add_loop_test(cases, only_quick_dot_products_are_used, 0,
                        sizeof dot_products / sizeof *dot_products);
    tcase_add_test(cases, kernels_that_require_a_subgroup_size_come_last);
    suite_add_tcase(suite, cases);
    return suite;
}
