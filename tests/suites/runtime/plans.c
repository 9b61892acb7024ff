#include "tests/suites/runtime/plans.h"

#include "tests/tools/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = CHAIN_LENGTH * sizeof(float), SLOT_BYTES = 4096 };

// Like a generated source, it shares no file-scope name but the kernel's with another.
static const char source[] =
    "__kernel __attribute__((reqd_work_group_size(1, 1, 1)))\n"
    "void link(__global char *in, ulong in_at, __global char *out, ulong out_at, uint first)\n"
    "{\n"
    "    int i = get_group_id(0) + first;\n"
    "    __global float *from = (__global float *)(in + in_at);\n"
    "    __global float *to = (__global float *)(out + out_at);\n"
    "    float v = from[i];\n"
    "    to[i] = %s;\n"
    "    %s\n"
    "}\n";

static struct plan_argument slot(int index)
{
    return (struct plan_argument){
        .space = SPACE_ARENA, .offset = (int64_t)(index % 2) * SLOT_BYTES, .bytes = BYTES};
}

struct plan chain_plan(const char *const *steps, int count, const char *after)
{
    struct arena *arena = test_arena();
    struct plan plan = {.kernels = count, .arena_bytes = SLOT_BYTES + BYTES};
    list_push(arena, &plan.inputs,
              (struct plan_port){"x", DTYPE_F32, SHAPE(CHAIN_LENGTH), .bytes = BYTES});
    list_push(arena, &plan.outputs,
              (struct plan_port){"y", DTYPE_F32, SHAPE(CHAIN_LENGTH), .bytes = BYTES});
    for (int i = 0; i < count; i++) {
        struct plan_argument input = {.space = SPACE_INPUT, .bytes = BYTES};
        struct plan_argument output = {.space = SPACE_OUTPUT, .bytes = BYTES};
        struct plan_launch launch = {
            .program = i, .name = "link", .groups = CHAIN_LENGTH, .label = steps[i]};
        list_push(arena, &launch.arguments, i == 0 ? input : slot(i - 1));
        list_push(arena, &launch.arguments, i == count - 1 ? output : slot(i));
        list_push(arena, &plan.launches, launch);
        list_push(
            arena, &plan.programs,
            (struct plan_program){"link", arena_printf(arena, source, steps[i], after), 1, 0});
    }
    return plan;
}

struct device *open_test_device(void)
{
    struct error error;
    const char *selector = getenv("OPFUSE_TEST_DEVICE") ? "test driver" : "portable";
    struct device *device =
        device_open(&(struct device_options){selector, test_directory()}, &error);
    ck_assert_msg(device, "%s", error.message);
    return device;
}

void use_test_driver(const char *settings)
{
    setenv("OCL_ICD_VENDORS", test_build_path("tests/libtest-driver.so"), true);
    setenv("OPFUSE_TEST_DEVICE", settings, true);
    setenv("OPFUSE_TEST_DRIVER", test_directory(), true);
}

static FILE *open_control(const char *name, const char *mode)
{
    FILE *file = fopen(arena_printf(test_arena(), "%s/%s", test_directory(), name), mode);
    ck_assert_ptr_nonnull(file);
    return file;
}

void set_driver_fault(const char *kind, const char *fault)
{
    FILE *file = open_control(kind, "w");
    fputs(fault, file);
    fclose(file);
}

int driver_calls(const char *kind)
{
    FILE *log = open_control("log", "a+");
    int count = 0;
    for (char line[256]; fgets(line, sizeof line, log);)
        count += strncmp(line, kind, strlen(kind)) == 0;
    fclose(log);
    return count;
}

void forget_driver_calls(void)
{
    fclose(open_control("log", "w"));
}
