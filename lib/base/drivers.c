#include "base/drivers.h"

#include "base/util.h"

#include <stdio.h>
#include <string.h>

// A binary of rusticl's is SPIR-V.
#define RUSTICL .is_mesa = true, .dialect = DIALECT_SUBGROUPS, .cache = MESA_CACHE
#define RUSTICL_ON_GPU RUSTICL, .inlines_everything = true
// An unknown driver for a CPU is most likely built on PoCL.
#define POCL_ON_CPU                                                                                \
    .dialect = DIALECT_1_2, .may_use_host_pages = true, .reads_mapped_weights = true,              \
    .needs_scratch = true, .leaks_programs = true

static const struct driver drivers[] = {
    [DRIVER_OTHER_GPU] = {.name = "an unknown driver"},
    [DRIVER_OTHER_CPU] = {"an unknown driver", POCL_ON_CPU},
    [DRIVER_POCL] = {"PoCL", POCL_ON_CPU},
    [DRIVER_POCL_GPU] = {"PoCL on a GPU", .dialect = DIALECT_1_2, .cache = CUDA_CACHE,
                         .compiles_at_launch = true, .needs_scratch = true, .leaks_programs = true},
    [DRIVER_NVIDIA] = {"NVIDIA's driver", .cache = CUDA_CACHE, .understates_groups = true,
                       .overlaps_queues = true, .opens_in_turn = true, .orders_groups = true},
    [DRIVER_ARM] = {"Arm's driver", .dialect = DIALECT_SUBGROUPS, .launches_per_flush = 8},
    [DRIVER_QUALCOMM] = {"Qualcomm's driver", .dialect = DIALECT_SUBGROUPS},
    [DRIVER_INTEL_GPU] = {"Intel's GPU runtime", .may_use_host_pages = true,
                          .borrows_descriptors = true},
    [DRIVER_INTEL_CPU] = {"Intel's CPU runtime", .dialect = DIALECT_1_2, .may_use_host_pages = true,
                          .reads_mapped_weights = true},
    [DRIVER_PANFROST] = {"rusticl on Panfrost", RUSTICL_ON_GPU},
    [DRIVER_FREEDRENO] = {"rusticl on freedreno", RUSTICL_ON_GPU},
    [DRIVER_IRIS] = {"rusticl on iris", RUSTICL_ON_GPU, .may_use_host_pages = true},
    [DRIVER_LLVMPIPE] = {"rusticl on llvmpipe", RUSTICL, .hoists_uniform_loads = true,
                         .compiles_at_launch = true, .may_use_host_pages = true,
                         .reads_mapped_weights = true},
    [DRIVER_OTHER_RUSTICL] = {"rusticl", RUSTICL_ON_GPU},
    [DRIVER_CLOVER] = {"Clover", .is_mesa = true},
};

static enum driver_kind rusticl_kind(const struct target *target)
{
    if (strstr(target->name, "llvmpipe"))
        return DRIVER_LLVMPIPE;
    // Zink reaches any GPU through Vulkan, and names it.
    if (strstr(target->name, "zink"))
        return DRIVER_OTHER_RUSTICL;
    return target->kind == TARGET_MALI     ? DRIVER_PANFROST
           : target->kind == TARGET_ADRENO ? DRIVER_FREEDRENO
           : target->kind == TARGET_INTEL  ? DRIVER_IRIS
                                           : DRIVER_OTHER_RUSTICL;
}

enum driver_kind driver_kind_of(const struct target *target)
{
    static const struct {
        const char *platform;
        enum driver_kind cpu, gpu;
    } platforms[] = {
        {"Portable Computing Language", DRIVER_POCL, DRIVER_POCL_GPU},
        {"NVIDIA CUDA", DRIVER_OTHER_CPU, DRIVER_NVIDIA},
        {"ARM Platform", DRIVER_OTHER_CPU, DRIVER_ARM},
        {"QUALCOMM", DRIVER_OTHER_CPU, DRIVER_QUALCOMM},
        {"Intel(R)", DRIVER_INTEL_CPU, DRIVER_INTEL_GPU},
        {"Clover", DRIVER_CLOVER, DRIVER_CLOVER},
    };
    if (strcasestr(target->platform, "rusticl"))
        return rusticl_kind(target);
    for (size_t i = 0; i < COUNT_OF(platforms); i++)
        if (strcasestr(target->platform, platforms[i].platform))
            return target->is_cpu ? platforms[i].cpu : platforms[i].gpu;
    return target->is_cpu ? DRIVER_OTHER_CPU : DRIVER_OTHER_GPU;
}

const struct driver *target_driver(const struct target *target)
{
    return &drivers[target->driver_kind];
}

const char *target_unusable(const struct target *target)
{
    if (target->driver_kind == DRIVER_CLOVER)
        return "Clover has only OpenCL C 1.1; Mesa's other driver, rusticl, has 1.2";
    if (target->lacks_compiler)
        return "its driver has no compiler";
    return target->c_version && target->c_version < 12 ? "it lacks OpenCL C 1.2" : NULL;
}

static const char *standard_of(const struct target *target)
{
    enum dialect dialect = target_driver(target)->dialect;
    if (dialect == DIALECT_SUBGROUPS && target->has_subgroups && target->api_version >= 20)
        return target->api_version >= 30 ? " -cl-std=CL3.0" : " -cl-std=CL2.0";
    return dialect == DIALECT_1_2 ? " -cl-std=CL1.2" : "";
}

struct build_options target_build_options(const struct target *target)
{
    struct build_options options;
    snprintf(options.text, sizeof options.text, "-w%s%s", standard_of(target),
             target->rounds_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    return options;
}
