// Devices and drivers are known by the names that they really give.
#include "base/drivers.h"
#include "base/util.h"
#include "tests/tools/support/support.h"

#include <stdio.h>

#define ARM "ARM Platform", "ARM"
#define QUALCOMM "QUALCOMM Snapdragon(TM)", "QUALCOMM"
#define NEO "Intel(R) OpenCL HD Graphics", "Intel(R) Corporation"
#define PANFROST "rusticl", "Arm"
#define FREEDRENO "rusticl", "Qualcomm"
#define IRIS "rusticl", "Intel"

static const struct {
    const char *platform, *vendor, *name;
    enum target_kind kind;
    int generation;
    enum driver_kind driver;
} devices[] = {
    {ARM, "Mali-G610 r0p0", TARGET_MALI, MALI_VALHALL, DRIVER_ARM},
    {PANFROST, "Mali-G610 MC4 (Panfrost)", TARGET_MALI, MALI_VALHALL, DRIVER_PANFROST},
    {PANFROST, "Mali-G52 r1 (Panfrost)", TARGET_MALI, MALI_BIFROST, DRIVER_PANFROST},
    {PANFROST, "Mali-T860 MC4 (Panfrost)", TARGET_MALI, MALI_MIDGARD, DRIVER_PANFROST},
    {QUALCOMM, "QUALCOMM Adreno(TM) 750", TARGET_ADRENO, 7, DRIVER_QUALCOMM},
    {FREEDRENO, "FD618", TARGET_ADRENO, 6, DRIVER_FREEDRENO},
    {FREEDRENO, "FD702", TARGET_ADRENO, 6, DRIVER_FREEDRENO},
    {FREEDRENO, "FD740v3", TARGET_ADRENO, 7, DRIVER_FREEDRENO},
    {FREEDRENO, "Adreno 7c+ Gen 3", TARGET_ADRENO, 6, DRIVER_FREEDRENO},
    {FREEDRENO, "Adreno X1-85", TARGET_ADRENO, 7, DRIVER_FREEDRENO},
    {FREEDRENO, "Adreno (TM) 830", TARGET_ADRENO, 8, DRIVER_FREEDRENO},
    {NEO, "Intel(R) UHD Graphics 630", TARGET_INTEL, INTEL_GEN9, DRIVER_INTEL_GPU},
    {NEO, "Intel(R) UHD Graphics 770", TARGET_INTEL, INTEL_XE, DRIVER_INTEL_GPU},
    {NEO, "Intel(R) Graphics [0x46d1]", TARGET_INTEL, 0, DRIVER_INTEL_GPU},
    {IRIS, "Mesa Intel(R) Graphics (ADL-N)", TARGET_INTEL, INTEL_XE, DRIVER_IRIS},
    {IRIS, "Mesa Intel(R) UHD Graphics (TGL GT2)", TARGET_INTEL, INTEL_XE, DRIVER_IRIS},
    {IRIS, "Mesa Intel(R) UHD Graphics (JSL)", TARGET_INTEL, INTEL_GEN11, DRIVER_IRIS},
    {IRIS, "Mesa Intel(R) UHD Graphics (CML GT2)", TARGET_INTEL, INTEL_GEN9, DRIVER_IRIS},
    {IRIS, "Mesa Intel(R) HD Graphics 620 (KBL GT2)", TARGET_INTEL, INTEL_GEN9, DRIVER_IRIS},
    {"rusticl", "Mesa", "llvmpipe (LLVM 19.1.7, 256 bits)", TARGET_OTHER_GPU, 0, DRIVER_LLVMPIPE},
    {"Clover", "AMD", "AMD Radeon Vega 8 Graphics", TARGET_OTHER_GPU, 0, DRIVER_CLOVER},
    {"NVIDIA CUDA", "NVIDIA Corporation", "NVIDIA H200", TARGET_NVIDIA, 0, DRIVER_NVIDIA},
    {"Portable Computing Language", "NVIDIA Corporation", "Orin", TARGET_NVIDIA, 0,
     DRIVER_POCL_GPU},
};

START_TEST(a_device_is_known_by_its_names)
{
    struct target target = {0};
    snprintf(target.platform, sizeof target.platform, "%s", devices[_i].platform);
    snprintf(target.vendor, sizeof target.vendor, "%s", devices[_i].vendor);
    snprintf(target.name, sizeof target.name, "%s", devices[_i].name);
    target_classify(&target);
    ck_assert_int_eq(target.kind, devices[_i].kind);
    ck_assert_int_eq(target.generation, devices[_i].generation);
    ck_assert_int_eq(target.driver_kind, devices[_i].driver);
}
END_TEST

static const struct {
    const char *preset, *options;
} builds[] = {
    {"cpu-neon", "-w -cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt"},
    {"nvidia", "-w -cl-fp32-correctly-rounded-divide-sqrt"},
    {"mali-g610", "-w -cl-std=CL3.0"},
    {"mali-g52", "-w"},
    {"mali-g610-mesa", "-w"},
};

START_TEST(a_later_standard_is_asked_for_only_to_declare_subgroups)
{
    struct target target;
    ck_assert(target_from_name(builds[_i].preset, &target));
    struct build_options options = target_build_options(&target);
    ck_assert_str_eq(options.text, builds[_i].options);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("targets");
    TCase *cases = tcase_create("targets");
    tcase_add_loop_test(cases, a_device_is_known_by_its_names, 0, COUNT_OF(devices));
    tcase_add_loop_test(cases, a_later_standard_is_asked_for_only_to_declare_subgroups, 0,
                        COUNT_OF(builds));
    suite_add_tcase(suite, cases);
    return suite;
}
