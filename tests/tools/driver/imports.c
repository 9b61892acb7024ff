// cl_arm_import_memory, on a device whose caches are not coherent with the CPU's.
//
// The first launch that uses an import takes it over, in whole pages, and clFinish hands it back.
// Whatever the CPU wrote to those pages in between is lost.
#include "base/util.h"
#include "tests/tools/driver/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

struct import {
    cl_mem memory;
    void *pages, *seen; // by the CPU, and by the device
    size_t size;
    cl_command_queue holder; // NULL while the CPU has it
    LIST_ENTRY(import) entry;
};

struct argument {
    cl_kernel kernel;
    cl_uint index;
    cl_mem memory;
    LIST_ENTRY(argument) entry;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, import) imports;
static LIST_HEAD(, argument) arguments; // those that were imports when they were set

static struct import *find_import(cl_mem memory)
{
    struct import *import;
    LIST_FOREACH (import, &imports, entry)
        if (import->memory == memory)
            break;
    return import;
}

static void forget_import(cl_mem memory, void *context)
{
    (void)memory;
    struct import *import = context;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(import, entry);
    pthread_mutex_unlock(&lock);
    free(import->seen);
    free(import);
}

cl_mem import_pages(cl_context context, cl_mem_flags flags, void *pages, size_t size,
                    cl_int *status)
{
    flags |= CL_MEM_USE_HOST_PTR;
    if (flags & CL_MEM_READ_ONLY)
        return backend.clCreateBuffer(context, flags, size, pages, status);
    long page = sysconf(_SC_PAGESIZE);
    size = (size_t)round_up((int64_t)size, page);
    struct import *import = calloc(1, sizeof *import);
    if (!import || !(import->seen = aligned_alloc((size_t)page, size)))
        abort();
    import->pages = pages;
    import->size = size;
    import->memory = backend.clCreateBuffer(context, flags, size, import->seen, status);
    if (!import->memory)
        abort();
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&imports, import, entry);
    pthread_mutex_unlock(&lock);
    backend.clSetMemObjectDestructorCallback(import->memory, forget_import, import);
    return import->memory;
}

// One argument of the kernel, or for NULL, all. The caller holds the lock.
static void forget_arguments(cl_kernel kernel, const cl_uint *index)
{
    for (struct argument *next, *argument = LIST_FIRST(&arguments); argument; argument = next) {
        next = LIST_NEXT(argument, entry);
        if (argument->kernel == kernel && (!index || argument->index == *index)) {
            LIST_REMOVE(argument, entry);
            free(argument);
        }
    }
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    pthread_mutex_lock(&lock);
    forget_arguments(kernel, &index);
    if (value && size == sizeof(cl_mem) && find_import(*(const cl_mem *)value)) {
        struct argument *argument = malloc(sizeof *argument);
        if (!argument)
            abort();
        *argument =
            (struct argument){.kernel = kernel, .index = index, .memory = *(const cl_mem *)value};
        LIST_INSERT_HEAD(&arguments, argument, entry);
    }
    pthread_mutex_unlock(&lock);
    return backend.clSetKernelArg(kernel, index, size, value);
}

static cl_int release_kernel(cl_kernel kernel)
{
    pthread_mutex_lock(&lock);
    forget_arguments(kernel, NULL);
    pthread_mutex_unlock(&lock);
    return backend.clReleaseKernel(kernel);
}

void imports_take_over(cl_command_queue queue, cl_kernel kernel)
{
    pthread_mutex_lock(&lock);
    const struct argument *argument;
    LIST_FOREACH (argument, &arguments, entry) {
        struct import *import = argument->kernel == kernel ? find_import(argument->memory) : NULL;
        if (import && !import->holder) {
            memcpy(import->seen, import->pages, import->size);
            import->holder = queue;
        }
    }
    pthread_mutex_unlock(&lock);
}

void imports_hand_back(cl_command_queue queue)
{
    pthread_mutex_lock(&lock);
    struct import *import;
    LIST_FOREACH (import, &imports, entry) {
        if (import->holder == queue) {
            memcpy(import->pages, import->seen, import->size);
            import->holder = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
}

void override_imports(void)
{
    ours.clSetKernelArg = set_argument;
    ours.clReleaseKernel = release_kernel;
}
