// Building and running in one process, and the guard zones that kernel tests rely on.
#include "compile/build.h"
#include "compile/direct.h"
#include "device/opencl.h"
#include "tests/suites/runtime/plans.h"
#include "tests/tools/support/support.h"

#include <string.h>

static float x[CHAIN_LENGTH], y[CHAIN_LENGTH];
static struct error error;

static bool run(struct device *device, const struct plan *plan, struct direct_options options)
{
    for (int i = 0; i < CHAIN_LENGTH; i++)
        x[i] = (float)i;
    memset(y, 0, sizeof y);
    options.cache_folder = test_directory();
    return direct_run_once(device, plan, &options, (const void *[]){x}, (void *[]){y}, &error);
}

static void runs_whole_or_split(struct device *device)
{
    struct plan plan = chain_plan((const char *[]){"v + 1", "v * 2", "v + 1", "v - i"}, 4, "");
    for (int mode = 0; mode < 4; mode++) {
        struct direct_options options = {
            .guards = mode > 0, .separate = mode > 1, .split = mode > 2};
        ck_assert_msg(run(device, &plan, options), "%s", error.message);
        for (int i = 0; i < CHAIN_LENGTH; i++)
            ck_assert_float_eq(y[i], (float)(i + 3));
    }
    ck_assert_int_eq(device_bytes(device), 0);
}

static void guards_catch_stray_writes(struct device *device)
{
    const char *steps[] = {"v", "v"};
    struct plan past_output = chain_plan(steps, 1, "to[1000] = 0;");
    ck_assert(!run(device, &past_output, (struct direct_options){.guards = true}));
    ck_assert_str_eq(error.message, "a kernel wrote outside tensor 'y'");

    struct plan past_temporary = chain_plan(steps, 2, "to[1000] = 0;");
    past_temporary.programs.items[1] =
        chain_plan((const char *[]){"v + 1"}, 1, "").programs.items[0];
    ck_assert(
        !run(device, &past_temporary, (struct direct_options){.guards = true, .separate = true}));
    ck_assert_ptr_nonnull(strstr(error.message, "outside a temporary"));
}

static void sources_share_a_program(struct device *device)
{
    struct plan plan = chain_plan((const char *[]){"v + 5", "v + 6", "v + 5"}, 3, "");
    struct code_set set = code_set_for(test_arena(), device_target(device));
    struct code **codes = code_set_add(&set, &plan);
    ck_assert_msg(build_here(device, &set, &error), "%s", error.message);
    ck_assert_ptr_eq(codes[0], codes[2]);
    ck_assert_ptr_eq(codes[0]->binary, codes[1]->binary);
}

static void a_refusal_shows_the_line(struct device *device)
{
    struct plan plan = chain_plan((const char *[]){"v"}, 1, "missing = 1;");
    ck_assert(!run(device, &plan, (struct direct_options){0}));
    ck_assert_int_eq(error.code, ERROR_COMPILE_FAILED);
    ck_assert_msg(strstr(error.message, "kernel link: ") &&
                      strstr(error.message, "undeclared identifier") &&
                      strstr(error.message, ">  10      missing = 1;"),
                  "%s", error.message);
}

// One process, since a driver's first build is by far its slowest.
// Otherwise every launch would take one core.
static void the_pool_finds_pocls_code(struct device *device)
{
    static const char source[] = "kernel void mark(global int *x) { x[get_group_id(0)] = 7; }";
    struct binary binary;
    if (device->target.driver_kind != DRIVER_POCL || !device->target.is_cpu)
        return;
    ck_assert_ptr_nonnull(device->pool);
    ck_assert(program_compile(device, source, test_arena(), &binary, &error));
    struct program *program = program_load(device, &binary, &error);
    pocl_group_function *function = pocl_find_function(program, "mark");
    ck_assert(function);
    int marks[4] = {0}, *address = marks;
    pocl_run_groups(function, (void *[]){&address}, 1, 2);
    ck_assert(memcmp(marks, (int[]){0, 7, 7, 0}, sizeof marks) == 0);
    program_release(program);
}

START_TEST(direct)
{
    struct device *device = open_test_device();
    runs_whole_or_split(device);
    guards_catch_stray_writes(device);
    sources_share_a_program(device);
    a_refusal_shows_the_line(device);
    the_pool_finds_pocls_code(device);
    device_close(device);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("direct");
    TCase *cases = tcase_create("direct");
    tcase_add_test(cases, direct);
    suite_add_tcase(suite, cases);
    return suite;
}
