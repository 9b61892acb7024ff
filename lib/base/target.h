// What the compiler knows of a device. Flat, so that it can pass between processes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum target_kind {
    TARGET_CPU,
    TARGET_NVIDIA,
    TARGET_MALI,
    TARGET_ADRENO,
    TARGET_INTEL,
    TARGET_OTHER_GPU,
};

// Adreno's generation is the first digit of its model number, and NVIDIA's the major part of its
// compute capability.
enum mali_generation { MALI_MIDGARD = 1, MALI_BIFROST, MALI_VALHALL, MALI_FIFTH };
enum intel_generation { INTEL_GEN9 = 9, INTEL_GEN11 = 11, INTEL_XE = 12 };

// base/drivers.h says what is known of each.
enum driver_kind {
    DRIVER_OTHER_GPU,
    DRIVER_OTHER_CPU,
    DRIVER_POCL,
    DRIVER_POCL_GPU,
    DRIVER_NVIDIA,
    DRIVER_ARM,
    DRIVER_QUALCOMM,
    DRIVER_INTEL_GPU,
    DRIVER_INTEL_CPU,
    DRIVER_PANFROST,
    DRIVER_FREEDRENO,
    DRIVER_IRIS,
    DRIVER_LLVMPIPE,
    DRIVER_OTHER_RUSTICL,
    DRIVER_CLOVER,
};

// The instruction that multiplies four bytes by four and adds them to a sum; see base/dots.h.
enum dot_product {
    DOT_NONE,
    DOT_AVX_VNNI,
    DOT_AVX512_VNNI,
    DOT_NEON,
    // A GPU's, by the extension that reaches it.
    DOT_KHR,
    DOT_KHR_MIXED, // quick only for unsigned bytes by signed ones
    DOT_ARM,
    DOT_QCOM,
};

struct target {
    // As the driver reports them.
    char platform[128], vendor[128], name[128], version[128], driver[128];
    char build_id[65]; // of the driver's library, in hex
    bool is_cpu, shares_host_memory;
    bool has_fp16, has_fp64, has_images, has_subgroups, has_intel_subgroups, has_arm_import;
    bool rounds_division, lacks_compiler;
    enum dot_product dot_product;
    bool emulates_dots;   // as a device must that only stands in for this one
    int c_version;        // of OpenCL C, times ten; 0 where it is unknown
    int intel_ip_version; // the major part, which is an Intel GPU's generation; or 0
    int ptx_version;      // NVIDIA's compute capability times ten; 0 where inline PTX cannot run
    int compute_units, float_width, max_group_size;
    int little_units; // of a CPU with big and little cores: as many little ones do as much. Else 0
    int max_image_width, max_image_height, max_parameter_bytes;
    int64_t local_bytes, global_bytes, max_buffer_bytes;

    // Derived from the above by target_classify.
    enum target_kind kind;
    int generation; // within the kind; 0 where it is unknown
    enum driver_kind driver_kind;
    int api_version; // of OpenCL, times ten

    bool chains; // set by the planner, for a graph whose launches are to be chained
};

void target_classify(struct target *target);

// Mali and Adreno compute in 32-bit lanes: a 64-bit address or product takes several instructions.
static inline bool has_narrow_integers(const struct target *target)
{
    return target->kind == TARGET_MALI || target->kind == TARGET_ADRENO;
}

static inline bool is_intel_before_xe(const struct target *target)
{
    return target->kind == TARGET_INTEL && target->generation && target->generation < INTEL_XE;
}

// The number of a Mali or an Adreno (71 for Mali-G71), or 0.
int target_model(const struct target *target);
// Qualcomm's driver may call every model "QUALCOMM Adreno(TM)", and tell them apart in the version.
bool target_is_named_in_version(const struct target *target);
// 12 for "OpenCL C 1.2 pocl", or 0.
int opencl_version_in(const char *text);

// Describes a typical device that need not be present. False for an unknown name.
bool target_from_name(const char *name, struct target *target);
// The names that target_from_name knows; NULL past the last.
const char *target_preset_name(int index);
