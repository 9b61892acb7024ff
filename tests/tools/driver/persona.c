// What the device says of itself.
#include "tests/tools/driver/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct persona persona;

#define ANSWER(type, value) answer(&(type){(type)(value)}, sizeof(type), room, to, size)

static const char *claimed_text(cl_device_info what)
{
    switch (what) {
    case CL_DEVICE_NAME:
        return persona.target.name;
    case CL_DEVICE_VENDOR:
        return persona.target.vendor;
    case CL_DEVICE_VERSION:
        return persona.target.version;
    case CL_DEVICE_OPENCL_C_VERSION:
        return persona.language;
    case CL_DRIVER_VERSION:
        return persona.target.driver;
    case CL_DEVICE_EXTENSIONS:
        return persona.extensions;
    default:
        return "";
    }
}

// 0 where the backend's answer stands.
static int64_t claimed_limit(cl_device_info what)
{
    const struct target *target = &persona.target;
    switch (what) {
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return target->compute_units;
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
        return target->float_width;
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return target->max_group_size;
    case CL_DEVICE_IMAGE2D_MAX_WIDTH:
        return target->max_image_width;
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT:
        return target->max_image_height;
    case CL_DEVICE_MAX_PARAMETER_SIZE:
        return target->max_parameter_bytes;
    case CL_DEVICE_LOCAL_MEM_SIZE:
        return target->local_bytes;
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return target->global_bytes;
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return target->max_buffer_bytes;
    default:
        return 0;
    }
}

bool offers(const char *extension)
{
    return strstr(persona.extensions, extension) || strstr(persona.more_extensions, extension);
}

static cl_int list_extensions(cl_device_id device, size_t room, void *to, size_t *size)
{
    char own[SETTINGS_BYTES] = "", all[SETTINGS_BYTES + VALUE_BYTES];
    backend.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof own, own, NULL);
    snprintf(all, sizeof all, "%s %s", *persona.extensions ? persona.extensions : own,
             persona.more_extensions);
    return answer(all, strlen(all) + 1, room, to, size);
}

static cl_int get_device_info(cl_device_id device, cl_device_info what, size_t room, void *to,
                              size_t *size)
{
    const char *text = claimed_text(what);
    int64_t limit = claimed_limit(what);
    if (what == CL_DEVICE_EXTENSIONS && *persona.more_extensions)
        return list_extensions(device, room, to, size);
    if (what == CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM && offers("cl_qcom"))
        return ANSWER(size_t, 0);
    if (*text)
        return answer(text, strlen(text) + 1, room, to, size);
    if (what == CL_DEVICE_TYPE)
        return ANSWER(cl_device_type,
                      persona.target.is_cpu ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU);
    if (what == CL_DEVICE_HOST_UNIFIED_MEMORY)
        return ANSWER(cl_bool, persona.target.shares_host_memory);
    if (what == CL_DEVICE_IP_VERSION_INTEL)
        return ANSWER(cl_uint, persona.intel_ip);
    if (what == CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR)
        return answer(&persona.dots, sizeof persona.dots, room, to, size);
    if (!limit)
        return backend.clGetDeviceInfo(device, what, room, to, size);
    if (what == CL_DEVICE_MAX_COMPUTE_UNITS || what == CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)
        return ANSWER(cl_uint, limit);
    return ANSWER(cl_ulong, limit);
}

static void take_text(const char *settings, const char *key, char *field, size_t size)
{
    char value[VALUE_BYTES];
    if (setting_text(settings, key, value))
        snprintf(field, size, "%.*s", (int)size - 1, value);
}

static void take_int(const char *settings, const char *key, int *field)
{
    *field = (int)setting_number(settings, key, *field);
}

static void take_limits(const char *settings, struct target *target)
{
    take_int(settings, "compute_units", &target->compute_units);
    take_int(settings, "float_width", &target->float_width);
    take_int(settings, "max_group_size", &target->max_group_size);
    take_int(settings, "image_width", &target->max_image_width);
    take_int(settings, "image_height", &target->max_image_height);
    take_int(settings, "parameter_bytes", &target->max_parameter_bytes);
    target->local_bytes = setting_number(settings, "local_bytes", target->local_bytes);
    target->global_bytes = setting_number(settings, "global_bytes", target->global_bytes);
    target->max_buffer_bytes = setting_number(settings, "buffer_bytes", target->max_buffer_bytes);
}

static void take_quirks(const char *settings)
{
    setting_text(settings, "language", persona.language);
    setting_text(settings, "more_extensions", persona.more_extensions);
    persona.kernel_group_size = setting_number(settings, "kernel_group_size", 0);
    persona.intel_ip = setting_number(settings, "intel_ip", 0);
    persona.dots.signed_accelerated = setting_number(settings, "signed_dots", 0) != 0;
    persona.dots.mixed_signedness_accelerated = setting_number(settings, "mixed_dots", 0) != 0;
    persona.has_profiling = setting_number(settings, "profiling", 1);
}

static void take_preset(const char *name)
{
    if (!target_from_name(name, &persona.target)) {
        fprintf(stderr, "test driver: no preset is named %s\n", name);
        abort();
    }
    snprintf(persona.extensions, sizeof persona.extensions, "cl_khr_byte_addressable_store%s",
             persona.target.has_arm_import ? " cl_arm_import_memory cl_arm_import_memory_host"
                                           : "");
}

void persona_start(const char *settings)
{
    struct target *target = &persona.target;
    char preset[VALUE_BYTES];
    *target = (struct target){.is_cpu = true, .shares_host_memory = true};
    if (setting_text(settings, "preset", preset))
        take_preset(preset);
    take_text(settings, "platform", target->platform, sizeof target->platform);
    snprintf(persona.platform, sizeof persona.platform, "%s%sopfuse test driver", target->platform,
             *target->platform ? " in the " : "");
    take_text(settings, "version", target->version, sizeof target->version);
    take_text(settings, "name", target->name, sizeof target->name);
    take_text(settings, "vendor", target->vendor, sizeof target->vendor);
    take_text(settings, "driver", target->driver, sizeof target->driver);
    take_text(settings, "extensions", persona.extensions, sizeof persona.extensions);
    take_limits(settings, target);
    take_quirks(settings);
    if (setting_number(settings, "discrete", 0))
        target->shares_host_memory = false;
    persona.copies_host_pointers =
        !target->shares_host_memory || !(target->is_cpu || target->kind == TARGET_INTEL);
    ours.clGetDeviceInfo = get_device_info;
}
