// One opened plan at several sizes, with guard zones at each size's ends.
#include "compile/direct.h"
#include "tests/suites/runtime/plans.h"
#include "tests/tools/support/support.h"

#include <string.h>

static float x[CHAIN_LENGTH], y[CHAIN_LENGTH];
static struct error error;

// Two launches of a group for each element, of which there are at least 1. The second has
// `extra_groups` too many.
static struct plan open_plan(int64_t extra_groups)
{
    enum { LENGTH, MINUS_ONE, REST, FOUR, BYTES, EXTRA, GROUPS };
    const struct size_step steps[] = {{SIZE_EXTENT, 0, 0},           {SIZE_NUMBER, -1, 0},
                                      {SIZE_SUM, LENGTH, MINUS_ONE}, {SIZE_NUMBER, 4, 0},
                                      {SIZE_PRODUCT, LENGTH, FOUR},  {SIZE_NUMBER, extra_groups, 0},
                                      {SIZE_SUM, LENGTH, EXTRA}};
    const struct open_field fields[] = {
        {FIELD_INPUT_BYTES, 0, 0, BYTES},    {FIELD_OUTPUT_BYTES, 0, 0, BYTES},
        {FIELD_OUTPUT_EXTENT, 0, 0, LENGTH}, {FIELD_GROUPS, 0, 0, LENGTH},
        {FIELD_GROUPS, 1, 0, GROUPS},        {FIELD_BYTES, 0, 1, BYTES},
        {FIELD_BYTES, 1, 0, BYTES}};
    struct plan plan = chain_plan((const char *[]){"v + 1", "v + 1"}, 2, "");
    plan.inputs.items[0].open_axes = plan.outputs.items[0].open_axes = 1;
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        list_push(test_arena(), &plan.sizes.steps, steps[i]);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        list_push(test_arena(), &plan.sizes.fields, fields[i]);
    list_push(test_arena(), &plan.sizes.conditions, (struct plan_condition){REST, IS_NOT_NEGATIVE});
    return plan;
}

static bool run_at(struct direct *direct, int64_t length)
{
    for (int i = 0; i < CHAIN_LENGTH; i++)
        x[i] = (float)i;
    memset(y, 0, sizeof y);
    return direct_resize(direct, &SHAPE(length), &error) &&
           direct_run(direct, (const void *[]){x}, (void *[]){y}, &error);
}

static struct direct *open_guarded(struct device *device, int64_t extra_groups)
{
    struct plan plan = open_plan(extra_groups);
    const struct direct_options options = {test_directory(), .guards = true, .separate = true};
    struct direct *direct = direct_open(device, &plan, &options, &error);
    ck_assert_msg(direct, "%s", error.message);
    return direct;
}

START_TEST(sizes_change_between_runs)
{
    struct device *device = open_test_device();
    struct direct *direct = open_guarded(device, 0);
    for (const int *length = (const int[]){7, 900, 1, 0}; *length; length++) {
        ck_assert_msg(run_at(direct, *length), "%s", error.message);
        ck_assert_int_eq(direct_plan(direct)->outputs.items[0].shape.dims[0], *length);
        for (int i = 0; i < CHAIN_LENGTH; i++)
            ck_assert_float_eq(y[i], i < *length ? (float)(i + 2) : 0);
    }
    ck_assert(!run_at(direct, 0));
    ck_assert_int_eq(error.code, ERROR_BAD_REQUEST);
    direct_close(direct);

    direct = open_guarded(device, 1);
    ck_assert(!run_at(direct, 7));
    ck_assert_str_eq(error.message, "a kernel wrote outside tensor 'y'");
    direct_close(direct);
    ck_assert_int_eq(device_bytes(device), 0);
    device_close(device);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("direct at sizes");
    TCase *cases = tcase_create("direct at sizes");
    tcase_add_test(cases, sizes_change_between_runs);
    suite_add_tcase(suite, cases);
    return suite;
}
