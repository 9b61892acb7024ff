// Asks the driver what a device is.
#include "base/build_id.h"
#include "base/util.h"
#include "device/opencl.h"

#include <CL/cl_icd.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

// The caller frees it. NULL if the driver does not answer.
static char *query_text(cl_device_id id, cl_device_info what)
{
    size_t size = 0;
    if (clGetDeviceInfo(id, what, 0, NULL, &size) != CL_SUCCESS)
        return NULL;
    char *text = calloc(size + 1, 1);
    if (text)
        clGetDeviceInfo(id, what, size, text, NULL);
    return text;
}

static void query_name(cl_device_id id, cl_device_info what, char *name, size_t size)
{
    char *text = query_text(id, what);
    snprintf(name, size, "%s", text ? text : "");
    free(text);
}

// For an answer of any unsigned type, on a little-endian host. 0 if there is none.
static int64_t query_number(cl_device_id id, cl_device_info what)
{
    uint64_t value = 0;
    clGetDeviceInfo(id, what, sizeof value, &value, NULL);
    return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

static int query_int(cl_device_id id, cl_device_info what)
{
    return (int)min64(query_number(id, what), INT_MAX);
}

// Older releases put the major part at bit 16, and later ones at bit 22.
static int intel_ip_version(cl_device_id id)
{
    int64_t version = query_number(id, CL_DEVICE_IP_VERSION_INTEL);
    return (int)(version >> 22 ? version >> 22 : version >> 16);
}

static void describe_compiler(cl_device_id id, struct target *target)
{
    char language[128];
    cl_bool has_compiler = true;
    query_name(id, CL_DEVICE_OPENCL_C_VERSION, language, sizeof language);
    clGetDeviceInfo(id, CL_DEVICE_COMPILER_AVAILABLE, sizeof has_compiler, &has_compiler, NULL);
    target->c_version = opencl_version_in(language);
    target->lacks_compiler = !has_compiler;
    target->rounds_division =
        query_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
}

// Drivers offer the Khronos extension on GPUs that lack the instruction too, as a slow routine.
static enum dot_product accelerated_dot_product(cl_device_id id)
{
    cl_device_integer_dot_product_acceleration_properties_khr packed = {0};
    clGetDeviceInfo(id, CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR,
                    sizeof packed, &packed, NULL);
    return packed.signed_accelerated             ? DOT_KHR
           : packed.mixed_signedness_accelerated ? DOT_KHR_MIXED
                                                 : DOT_NONE;
}

// A maker's own extension is there only with the instruction, so it outranks Khronos's.
static void describe_dot_product(cl_device_id id, const char *extension, struct target *target)
{
    if (strcmp(extension, "cl_arm_integer_dot_product_int8") == 0)
        target->dot_product = DOT_ARM;
    if (strcmp(extension, "cl_qcom_dot_product8") == 0)
        target->dot_product = DOT_QCOM;
    if (strcmp(extension, "cl_khr_integer_dot_product") == 0 && target->dot_product == DOT_NONE)
        target->dot_product = accelerated_dot_product(id);
}

static void describe_extensions(cl_device_id id, struct target *target)
{
    char *names = query_text(id, CL_DEVICE_EXTENSIONS), *rest = names;
    for (const char *name; (name = strsep(&rest, " "));) {
        target->has_fp16 |= strcmp(name, "cl_khr_fp16") == 0;
        target->has_fp64 |= strcmp(name, "cl_khr_fp64") == 0;
        target->has_subgroups |= strcmp(name, "cl_khr_subgroups") == 0;
        target->has_intel_subgroups |= strcmp(name, "cl_intel_subgroups") == 0;
        target->has_arm_import |= strcmp(name, "cl_arm_import_memory_host") == 0;
        describe_dot_product(id, name, target);
        if (strcmp(name, "cl_intel_device_attribute_query") == 0 && !target->is_cpu)
            target->intel_ip_version = intel_ip_version(id);
        if (strcmp(name, "cl_nv_device_attribute_query") == 0)
            target->ptx_version = 10 * query_int(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                  query_int(id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    }
    free(names);
}

// PoCL names only a CPU that its LLVM knows, so the CPU itself is asked. Its kernels run in this
// process, and may hold assembly.
static enum dot_product cpu_dot_product(void)
{
#if defined(__x86_64__)
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vl"))
        return DOT_AVX512_VNNI;
    if (__builtin_cpu_supports("avx2") && __get_cpuid_count(7, 1, &a, &b, &c, &d) &&
        a & bit_AVXVNNI)
        return DOT_AVX_VNNI;
#elif defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
        return DOT_NEON;
#endif
    return DOT_NONE;
}

// Only the families of Mali, Adreno and Intel call an extension's function. Intel had no such
// instruction before Xe, whatever its driver claims.
static enum dot_product usable_dot_product(const struct target *target)
{
    if (target->driver_kind == DRIVER_POCL)
        return cpu_dot_product();
    bool is_xe = target->kind == TARGET_INTEL && !is_intel_before_xe(target);
    return is_xe || has_narrow_integers(target) ? target->dot_product : DOT_NONE;
}

// Vendors rebuild drivers without changing the version. An installable driver's objects begin
// with its table of functions, which leads to its library.
static struct digest driver_build(cl_platform_id platform)
{
    const cl_icd_dispatch *functions = *(const cl_icd_dispatch **)platform;
    return build_id_at((uintptr_t)(functions ? functions->clBuildProgram : clBuildProgram));
}

void describe_device(cl_platform_id platform, cl_device_id id, struct target *target)
{
    memset(target, 0, sizeof *target);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof target->platform - 1, target->platform,
                      NULL);
    query_name(id, CL_DEVICE_VENDOR, target->vendor, sizeof target->vendor);
    query_name(id, CL_DEVICE_NAME, target->name, sizeof target->name);
    query_name(id, CL_DEVICE_VERSION, target->version, sizeof target->version);
    query_name(id, CL_DRIVER_VERSION, target->driver, sizeof target->driver);
    snprintf(target->build_id, sizeof target->build_id, "%s", driver_build(platform).hex);
    int64_t type = query_number(id, CL_DEVICE_TYPE);
    target->is_cpu = (type & CL_DEVICE_TYPE_CPU) && !(type & CL_DEVICE_TYPE_GPU);
    target->shares_host_memory = query_number(id, CL_DEVICE_HOST_UNIFIED_MEMORY);
    target->has_images = query_number(id, CL_DEVICE_IMAGE_SUPPORT);
    target->compute_units = (int)max64(1, query_int(id, CL_DEVICE_MAX_COMPUTE_UNITS));
    target->float_width = query_int(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    target->max_group_size = query_int(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    target->max_image_width = query_int(id, CL_DEVICE_IMAGE2D_MAX_WIDTH);
    target->max_image_height = query_int(id, CL_DEVICE_IMAGE2D_MAX_HEIGHT);
    target->max_parameter_bytes = query_int(id, CL_DEVICE_MAX_PARAMETER_SIZE);
    target->local_bytes = query_number(id, CL_DEVICE_LOCAL_MEM_SIZE);
    target->global_bytes = query_number(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    target->max_buffer_bytes = query_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    describe_compiler(id, target);
    describe_extensions(id, target);
    target_classify(target);
    target->dot_product = usable_dot_product(target);
    // Their kernels count bytes in 32 bits, and must not differ with the board's memory.
    if (has_narrow_integers(target))
        target->max_buffer_bytes = min64(target->max_buffer_bytes, (int64_t)1 << 32);
}
