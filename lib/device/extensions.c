#include "device/extensions.h"

#include "device/opencl.h"

const char *device_extensions(const struct device *device, struct arena *arena)
{
    size_t size = 0;
    clGetDeviceInfo(device->id, CL_DEVICE_EXTENSIONS, 0, NULL, &size);
    char *names = arena_new(arena, char, size + 1);
    clGetDeviceInfo(device->id, CL_DEVICE_EXTENSIONS, size, names, NULL);
    return names;
}
