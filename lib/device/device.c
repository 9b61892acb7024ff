#include "base/selector.h"
#include "board/mesa.h"
#include "device/opencl.h"
#include "device/program.h"
#include "device/scratch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct inventory {
    int count;
    cl_platform_id platforms[MAX_DEVICES];
    cl_device_id ids[MAX_DEVICES];
    struct target targets[MAX_DEVICES];
    bool needs_pool[MAX_DEVICES];
};

// PoCL lists the twin just before the threaded device. The two become one entry.
static void merge_twins(struct inventory *found)
{
    int twin = found->count - 2, threaded = found->count - 1;
    if (twin < 0 || !pocl_is_twin(&found->targets[twin], &found->targets[threaded]))
        return;
    found->needs_pool[twin] = pocl_can_be_called(&found->targets[twin]);
    if (found->needs_pool[twin])
        pocl_adopt_twin(&found->targets[threaded], &found->targets[twin]);
    else
        found->ids[twin] = found->ids[threaded];
    found->targets[twin] = found->targets[threaded];
    found->count--;
}

static void add_devices(struct inventory *found, cl_platform_id platform)
{
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && found->count < MAX_DEVICES; i++) {
        found->platforms[found->count] = platform;
        found->ids[found->count] = ids[i];
        describe_device(platform, ids[i], &found->targets[found->count++]);
        merge_twins(found);
    }
}

static bool take_inventory(struct inventory *found, struct error *error)
{
    cl_platform_id platforms[MAX_DEVICES];
    cl_uint count = 0;
    *found = (struct inventory){0};
    pocl_configure();
    mesa_enable_gpus();
    if (clGetPlatformIDs(MAX_DEVICES, platforms, &count) != CL_SUCCESS || count == 0)
        return fail(error, ERROR_DEVICE_LOST,
                    "no OpenCL driver is installed: install your GPU's (on Debian, "
                    "intel-opencl-icd, nvidia-opencl-icd, mesa-opencl-icd or the board vendor's "
                    "package), or pocl-opencl-icd to run on the CPU");
    for (cl_uint i = 0; i < count && i < MAX_DEVICES; i++)
        add_devices(found, platforms[i]);
    if (found->count == 0)
        return fail(error, ERROR_DEVICE_LOST,
                    "the OpenCL drivers here find no device: check that this user may open the "
                    "GPU's nodes in /dev (groups render and video), or install pocl-opencl-icd to "
                    "run on the CPU");
    return true;
}

bool device_list(struct target targets[MAX_DEVICES], int *count, struct error *error)
{
    struct inventory found;
    scratch_enter(NULL);
    bool ok = take_inventory(&found, error);
    scratch_leave();
    memcpy(targets, found.targets, (size_t)found.count * sizeof *targets);
    *count = found.count;
    return ok;
}

// The first GPU that is of use, or else the first such device, or else the first.
static int default_device(const struct inventory *found)
{
    for (int cpus_too = 0; cpus_too <= 1; cpus_too++)
        for (int i = 0; i < found->count; i++)
            if ((cpus_too || !found->targets[i].is_cpu) && !target_unusable(&found->targets[i]) &&
                !mesa_is_too_old(&found->targets[i]))
                return i;
    return 0;
}

// -1 if nothing matches. Mesa may offer one GPU twice, through Clover and rusticl.
static int select_device(const struct inventory *found, const char *selector)
{
    if (!selector || !*selector)
        return default_device(found);
    bool prefers_cpu = strcmp(selector, SELECT_CPU_IF_ANY) == 0;
    for (int i = 0; i < found->count; i++)
        if (found->targets[i].is_cpu && (prefers_cpu || strcmp(selector, SELECT_CPU) == 0))
            return i;
    if (prefers_cpu)
        return default_device(found);
    char *end;
    long index = strtol(selector, &end, 10);
    if (!*end)
        return index >= 0 && index < found->count ? (int)index : -1;
    int unusable = -1;
    for (int i = 0; i < found->count; i++) {
        const struct target *target = &found->targets[i];
        if (!strcasestr(target->name, selector) && !strcasestr(target->platform, selector))
            continue;
        if (!target_unusable(target))
            return i;
        unusable = i;
    }
    return unusable;
}

static bool refuse_selector(const struct inventory *found, const char *selector,
                            struct error *error)
{
    fail(error, ERROR_BAD_REQUEST, "no OpenCL device matches '%s'; the devices are", selector);
    for (int i = 0; i < found->count; i++)
        fail(error, ERROR_BAD_REQUEST, "%s%s %d (%s)", error->message, i ? "," : "", i,
             found->targets[i].name);
    return false;
}

static bool copies_within(struct device *device, cl_mem memory, volatile char *page, char value)
{
    page[0] = value;
    return clEnqueueCopyBuffer(device->load_queue, memory, memory, 0, 64, 1, 0, NULL, NULL) ==
               CL_SUCCESS &&
           clFinish(device->load_queue) == CL_SUCCESS && page[64] == value;
}

// A driver may keep its own copy of a CL_MEM_USE_HOST_PTR buffer. One that is known not to is
// trusted only if it sees the host's writes and shows its own.
static bool probe_host_pointers(struct device *device)
{
    enum { SIZE = 4096 };
    const struct target *target = &device->target;
    if (!device->driver->may_use_host_pages || !(target->is_cpu || target->shares_host_memory))
        return false;
    char *page = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    cl_mem memory = clCreateBuffer(device->context, CL_MEM_USE_HOST_PTR, SIZE, page, NULL);
    bool in_place =
        memory && copies_within(device, memory, page, 1) && copies_within(device, memory, page, 2);
    if (memory)
        clReleaseMemObject(memory);
    munmap(page, SIZE);
    return in_place;
}

static void learn_habits(struct device *device)
{
    device->uses_host_pointers = probe_host_pointers(device);
    if (device->target.has_arm_import)
        device->import_memory = (import_memory_function)clGetExtensionFunctionAddressForPlatform(
            device->platform, "clImportMemoryARM");
}

static bool open_queue(struct device *device, cl_command_queue_properties properties,
                       cl_command_queue *queue, struct error *error)
{
    cl_int status;
    *queue = clCreateCommandQueue(device->context, device->id, properties, &status);
    return opencl_ok(status, "make a command queue", error);
}

static bool open_stream(struct device *device, struct stream *stream, struct error *error)
{
    return open_queue(device, 0, &stream->run_queue, error) &&
           open_queue(device, 0, &stream->transfer_queue, error);
}

static bool connect_to(struct device *device, const char *selector, struct error *error)
{
    struct inventory found;
    if (!take_inventory(&found, error))
        return false;
    int index = select_device(&found, selector);
    if (index < 0)
        return refuse_selector(&found, selector, error);
    device->platform = found.platforms[index];
    device->id = found.ids[index];
    device->target = found.targets[index];
    device->driver = target_driver(&device->target);
    const char *why = target_unusable(&device->target);
    if (why)
        return fail(error, ERROR_DEVICE_LOST,
                    "%s cannot be used: %s. pocl-opencl-icd runs on the CPU", device->target.name,
                    why);
    cl_int status;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)device->platform, 0};
    device->context = clCreateContext(properties, 1, &device->id, NULL, NULL, &status);
    if (!opencl_ok(status, "open the device", error))
        return false;
    // Rusticl refuses this on a GPU whose clock it cannot read, though it says that it has it.
    device->timed_queue =
        clCreateCommandQueue(device->context, device->id, CL_QUEUE_PROFILING_ENABLE, NULL);
    if (found.needs_pool[index])
        device->pool = thread_pool_start(device->target.compute_units);
    return open_stream(device, device->streams, error) &&
           open_queue(device, 0, &device->load_queue, error);
}

struct device *device_open(const struct device_options *options, struct error *error)
{
    struct device *device = calloc(1, sizeof *device);
    if (!device) {
        opencl_ok(CL_OUT_OF_HOST_MEMORY, "open the device", error);
        return NULL;
    }
    pthread_mutex_init(&device->lock, NULL);
    scratch_enter(options ? options->folder : NULL);
    if (!connect_to(device, options ? options->selector : NULL, error)) {
        device_close(device);
        return NULL;
    }
    learn_habits(device);
    return device;
}

// One run fills a smaller GPU, and a thread pool's launch has ended when it is back.
int device_open_streams(struct device *device, int wanted)
{
    enum { LEAST_UNITS = 32 };
    bool gains = device->driver->overlaps_queues && device->target.compute_units >= LEAST_UNITS;
    int most = device->pool ? 1 : wanted ? wanted : gains ? MAX_STREAMS : 1, count = 1;
    while (count < most && open_stream(device, &device->streams[count], &(struct error){0}))
        count++;
    return count;
}

static void close_queue(cl_command_queue queue)
{
    if (queue)
        clReleaseCommandQueue(queue);
}

void device_close(struct device *device)
{
    if (!device)
        return;
    thread_pool_stop(device->pool);
    for (int i = 0; i < MAX_STREAMS; i++) {
        close_queue(device->streams[i].run_queue);
        close_queue(device->streams[i].transfer_queue);
    }
    close_queue(device->timed_queue);
    close_queue(device->load_queue);
    for (int i = 0; i < KEPT_PROGRAMS; i++)
        program_release(device->kept_programs[i]);
    if (device->context)
        clReleaseContext(device->context);
    pthread_mutex_destroy(&device->lock);
    free(device);
    scratch_leave();
}

const struct target *device_target(const struct device *device)
{
    return &device->target;
}

int64_t device_bytes(const struct device *device)
{
    return device->bytes;
}
