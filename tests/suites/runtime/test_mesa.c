// Which of Mesa's devices are asked for, and which of those may be the default.
#include "board/diagnosis.h"
#include "board/mesa.h"
#include "device/device.h"
#include "tests/tools/support/support.h"

#include "base/folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void put(const char *folder, const char *name, const char *text)
{
    const char *path = sysroot_path(test_arena(), folder);
    ck_assert(folder_make(path));
    FILE *file = fopen(arena_printf(test_arena(), "%s/%s", path, name), "we");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void install_mesa(void)
{
    setenv("OPFUSE_SYSROOT", test_directory(), true);
    setenv("OCL_ICD_VENDORS", sysroot_path(test_arena(), "/vendors"), true);
    unsetenv("RUSTICL_ENABLE");
    put("/vendors", "rusticl.icd", "/absent/libRusticlOpenCL.so.1\n");
}

// NULL if it is not set.
static const char *enabled_after_listing(void)
{
    struct target targets[MAX_DEVICES];
    device_list(targets, &(int){0}, &(struct error){0});
    const char *names = getenv("RUSTICL_ENABLE");
    return names ? arena_printf(test_arena(), ",%s,", names) : NULL;
}

START_TEST(every_gpu_is_enabled_and_no_cpu)
{
    static const char *const wanted[] = {",panfrost,", ",panthor,", ",msm,", ",iris,", ",v3d,"};
    put("/vendors", "mali.icd", "/absent/libmali.so.1\n"); // with no kernel driver of Arm's
    const char *names = enabled_after_listing();
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        ck_assert_msg(names && strstr(names, wanted[i]), "%s", wanted[i]);
    ck_assert(!strstr(names, "llvmpipe") && !strstr(names, "swrast") && !strstr(names, "zink"));
}
END_TEST

START_TEST(the_users_choice_stands_even_if_empty)
{
    setenv("RUSTICL_ENABLE", "", true);
    ck_assert_str_eq(enabled_after_listing(), ",,");
}
END_TEST

START_TEST(a_gpu_with_its_makers_driver_gets_no_rival)
{
    put("/vendors", "nvidia.icd", "/absent/libnvidia-opencl.so.1\n");
    put("/sys/bus/pci/drivers/nvidia", "0000:01:00.0", "");
    ck_assert_ptr_null(enabled_after_listing());
}
END_TEST

static bool is_usable(const char *vendor, const char *name, const char *mesa)
{
    struct target target = {.platform = "rusticl"};
    snprintf(target.vendor, sizeof target.vendor, "%s", vendor);
    snprintf(target.name, sizeof target.name, "%s", name);
    snprintf(target.driver, sizeof target.driver, "%s", mesa);
    target_classify(&target);
    return is_usable_gpu(&target);
}

START_TEST(a_gpu_from_before_mesa_could_drive_it_is_passed_over)
{
    ck_assert(!is_usable("Qualcomm", "FD630", "24.2.8"));
    ck_assert(is_usable("Qualcomm", "FD630", "24.3.0-rc1"));
    ck_assert(!is_usable("AMD", "AMD Radeon Graphics", "22.3.6"));
    ck_assert(is_usable("Intel", "Mesa Intel(R) Xe Graphics (TGL GT2)", "22.3.6"));
    ck_assert(is_usable("Imagination", "PowerVR", "22.3.6"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mesa");
    TCase *tcase = tcase_create("mesa");
    tcase_add_checked_fixture(tcase, install_mesa, NULL);
    tcase_add_test(tcase, every_gpu_is_enabled_and_no_cpu);
    tcase_add_test(tcase, the_users_choice_stands_even_if_empty);
    tcase_add_test(tcase, a_gpu_with_its_makers_driver_gets_no_rival);
    tcase_add_test(tcase, a_gpu_from_before_mesa_could_drive_it_is_passed_over);
    suite_add_tcase(suite, tcase);
    return suite;
}
