// Typical devices of each kind, for planning and explaining without one.
#include "base/target.h"
#include "base/util.h"

#include <stdio.h>
#include <string.h>

enum feature {
    IS_CPU = 1,
    SHARED_MEMORY = 2,
    FP16 = 4,
    SUBGROUPS = 8,
    INTEL_SUBGROUPS = 16,
    ARM_IMPORT = 32,
    FP64 = 64,
    ROUNDS_DIVISION = 128,
    CPU = IS_CPU | SHARED_MEMORY | FP64 | ROUNDS_DIVISION,
    MOBILE = SHARED_MEMORY | FP16,
    MALI = MOBILE | ARM_IMPORT,
    INTEL = MOBILE | SUBGROUPS | INTEL_SUBGROUPS | ROUNDS_DIVISION,
};

// A platform and a vendor.
#define BY_NVIDIA "NVIDIA CUDA", "NVIDIA Corporation"
#define BY_ARM "ARM Platform", "ARM"
#define BY_QUALCOMM "QUALCOMM Snapdragon(TM)", "QUALCOMM"
#define BY_INTEL "Intel(R) OpenCL Graphics", "Intel(R) Corporation"

static const struct preset {
    const char *key, *platform, *vendor, *name;
    int api_version;
    unsigned features;
    int compute_units, float_width, max_group_size, max_image_side, local_kib, ptx_version;
    enum dot_product dot_product;
} presets[] = {
    {"cpu-avx2", "", "x86-64", "CPU with AVX2", 30, CPU, 4, 8, 4096, 8192, 256, 0, DOT_NONE},
    {"cpu-avx512", "", "x86-64", "CPU with AVX-512", 30, CPU, 4, 16, 4096, 8192, 256, 0, DOT_NONE},
    {"cpu-vnni", "", "x86-64", "CPU with AVX-512 VNNI", 30, CPU, 4, 16, 4096, 8192, 256, 0,
     DOT_AVX512_VNNI},
    {"cpu-neon", "", "ARM", "CPU with NEON", 30, CPU, 4, 4, 4096, 8192, 256, 0, DOT_NONE},
    {"cpu-neon-dot", "", "ARM", "CPU with NEON dot products", 30, CPU, 4, 4, 4096, 8192, 256, 0,
     DOT_NEON},
    {"nvidia", BY_NVIDIA, "NVIDIA H100", 30, FP64 | ROUNDS_DIVISION, 132, 1, 1024, 32768, 48, 90,
     DOT_NONE},
    {"nvidia-orin", "Portable Computing Language", "NVIDIA Corporation", "Orin", 30,
     SHARED_MEMORY | FP64, 8, 1, 1024, 32768, 48, 87, DOT_NONE},
    {"mali-t860", BY_ARM, "Mali-T860", 12, MALI, 4, 4, 256, 65536, 32, 0, DOT_NONE},
    {"mali-g71", BY_ARM, "Mali-G71", 20, MALI, 8, 4, 384, 65536, 32, 0, DOT_NONE},
    {"mali-g52", BY_ARM, "Mali-G52", 21, MALI, 2, 4, 384, 65536, 32, 0, DOT_ARM},
    {"mali-g610", BY_ARM, "Mali-G610", 30, MALI | SUBGROUPS, 4, 4, 1024, 65536, 32, 0, DOT_ARM},
    {"mali-g720", BY_ARM, "Mali-G720", 30, MALI | SUBGROUPS, 7, 4, 1024, 65536, 32, 0, DOT_ARM},
    {"mali-g52-mesa", "rusticl", "Arm", "Mali-G52 MC4 (Panfrost)", 30, MOBILE, 4, 1, 256, 16384, 32,
     0, DOT_NONE},
    {"mali-g610-mesa", "rusticl", "Arm", "Mali-G610 MC4 (Panfrost)", 30, MOBILE, 4, 1, 256, 16384,
     32, 0, DOT_KHR},
    {"adreno-640", BY_QUALCOMM, "QUALCOMM Adreno(TM) 640", 20, MOBILE, 2, 1, 1024, 16384, 32, 0,
     DOT_NONE},
    {"adreno-740", BY_QUALCOMM, "QUALCOMM Adreno(TM) 740", 30, MOBILE | SUBGROUPS, 6, 1, 1024,
     16384, 32, 0, DOT_QCOM},
    {"adreno-630-mesa", "rusticl", "Qualcomm", "FD630", 30, MOBILE, 2, 1, 2048, 16384, 32, 0,
     DOT_NONE},
    {"adreno-740-mesa", "rusticl", "Qualcomm", "FD740", 30, MOBILE, 6, 1, 2048, 16384, 32, 0,
     DOT_KHR_MIXED},
    {"intel-gen9", BY_INTEL, "Intel(R) UHD Graphics 630", 30, INTEL | FP64, 24, 1, 256, 16384, 64,
     0, DOT_NONE},
    {"intel-xe", BY_INTEL, "Intel(R) Iris(R) Xe Graphics", 30, INTEL, 96, 1, 512, 16384, 64, 0,
     DOT_KHR},
    {"generic-gpu", "", "unknown", "GPU", 12, 0, 16, 1, 256, 8192, 32, 0, DOT_NONE},
};

static void describe(const struct preset *preset, struct target *target)
{
    *target = (struct target){
        .is_cpu = preset->features & IS_CPU,
        .shares_host_memory = preset->features & SHARED_MEMORY,
        .has_fp16 = preset->features & FP16,
        .has_fp64 = preset->features & FP64,
        .has_images = true,
        .has_subgroups = preset->features & SUBGROUPS,
        .has_intel_subgroups = preset->features & INTEL_SUBGROUPS,
        .has_arm_import = preset->features & ARM_IMPORT,
        .rounds_division = preset->features & ROUNDS_DIVISION,
        .dot_product = preset->dot_product,
        .c_version = 12,
        .ptx_version = preset->ptx_version,
        .compute_units = preset->compute_units,
        .float_width = preset->float_width,
        .max_group_size = preset->max_group_size,
        .max_image_width = preset->max_image_side,
        .max_image_height = preset->max_image_side,
        .max_parameter_bytes = strcmp(preset->platform, "rusticl") == 0 ? 4096
                               : preset->ptx_version >= 90              ? 32764
                                                                        : 1024,
        .local_bytes = (int64_t)preset->local_kib << 10,
        .global_bytes = (int64_t)8 << 30,
        .max_buffer_bytes = (int64_t)2 << 30,
    };
    snprintf(target->platform, sizeof target->platform, "%s", preset->platform);
    snprintf(target->version, sizeof target->version, "OpenCL %d.%d", preset->api_version / 10,
             preset->api_version % 10);
    snprintf(target->vendor, sizeof target->vendor, "%s", preset->vendor);
    snprintf(target->name, sizeof target->name, "%s", preset->name);
    target_classify(target);
}

bool target_from_name(const char *name, struct target *target)
{
    for (size_t i = 0; i < COUNT_OF(presets); i++) {
        if (strcmp(name, presets[i].key) == 0) {
            describe(&presets[i], target);
            return true;
        }
    }
    return false;
}

const char *target_preset_name(int index)
{
    return index >= 0 && (size_t)index < COUNT_OF(presets) ? presets[index].key : NULL;
}
