// How the loader finds this driver. Objects are the backend's own, with their first word, which
// leads the loader to a table of functions, pointed at our table.
#include "tests/tools/driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_BACKEND_DEVICES = 8 };

cl_icd_dispatch backend, ours;
static cl_platform_id backend_platform;
static cl_icd_dispatch *platform = &ours;

void *adopt(void *object)
{
    if (object)
        *(cl_icd_dispatch **)object = &ours;
    return object;
}

cl_int answer(const void *value, size_t size, size_t room, void *to, size_t *size_out)
{
    if (size_out)
        *size_out = size;
    if (to && room < size)
        return CL_INVALID_VALUE;
    if (to)
        memcpy(to, value, size);
    return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id id, cl_platform_info what, size_t room, void *to,
                                size_t *size)
{
    (void)id;
    const char *text = what == CL_PLATFORM_NAME             ? persona.platform
                       : what == CL_PLATFORM_ICD_SUFFIX_KHR ? "TEST"
                                                            : NULL;
    return text ? answer(text, strlen(text) + 1, room, to, size)
                : backend.clGetPlatformInfo(backend_platform, what, room, to, size);
}

static cl_int get_device_ids(cl_platform_id id, cl_device_type type, cl_uint room,
                             cl_device_id *devices, cl_uint *count)
{
    (void)id;
    if (!(type & (persona.target.is_cpu ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU)))
        return CL_DEVICE_NOT_FOUND;
    // The last, which of PoCL's is the one that runs commands in the background, as a GPU does.
    cl_device_id all[MAX_BACKEND_DEVICES];
    cl_uint found = 0;
    cl_int status = backend.clGetDeviceIDs(backend_platform, CL_DEVICE_TYPE_ALL,
                                           MAX_BACKEND_DEVICES, all, &found);
    if (status == CL_SUCCESS && devices && room > 0)
        devices[0] = adopt(all[(found < MAX_BACKEND_DEVICES ? found : MAX_BACKEND_DEVICES) - 1]);
    if (count)
        *count = status == CL_SUCCESS;
    return status;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *status)
{
    (void)properties;
    const char *shaders = getenv("MESA_SHADER_CACHE_DIR");
    cl_int fault = intercept("open", shaders ? shaders : "", CL_DEVICE_NOT_AVAILABLE);
    if (fault == CL_SUCCESS)
        return adopt(backend.clCreateContext(NULL, count, devices, notify, data, status));
    if (status)
        *status = fault;
    return NULL;
}

static bool load_backend(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *(*find)(const char *) = library ? dlsym(library, "clGetExtensionFunctionAddress") : NULL;
    clIcdGetPlatformIDsKHR_fn list = find ? find("clIcdGetPlatformIDsKHR") : NULL;
    if (list && list(1, &backend_platform, NULL) == CL_SUCCESS)
        return true;
    fprintf(stderr, "test driver: cannot load %s\n", path);
    return false;
}

static void start(void)
{
    char settings[SETTINGS_BYTES], path[VALUE_BYTES] = "libpocl.so.2";
    read_device_settings(settings);
    setting_text(settings, "backend", path);
    if (!load_backend(path))
        return;
    // Only as far as OpenCL 1.2: a backend's table may end there.
    memcpy(&backend, *(cl_icd_dispatch **)backend_platform,
           offsetof(cl_icd_dispatch, clCreateFromGLTexture));
    ours = backend;
    ours.clGetPlatformInfo = get_platform_info;
    ours.clGetDeviceIDs = get_device_ids;
    ours.clCreateContext = create_context;
    persona_start(settings);
    override_memory();
    override_imports();
    override_dma_bufs();
    override_programs();
    override_commands();
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (count)
        *count = backend_platform != NULL;
    if (platforms && room > 0)
        platforms[0] = (cl_platform_id)&platform;
    return backend_platform ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

EXPORTED void *clGetExtensionFunctionAddress(const char *name)
{
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0)
        return list_platforms;
    return strcmp(name, "clGetPlatformInfo") == 0 ? get_platform_info : NULL;
}
