// What is asked of PoCL in particular.
//
// Beside its threaded CPU device, PoCL has one that runs each command in the thread that enqueues
// it. That twin stays hidden, and does the threaded device's work on a thread pool of our own
// threads.
#include "device/opencl.h"
#include "device/scratch.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Naming any devices to PoCL hides the rest.
static bool may_drive_a_gpu(void)
{
    glob_t found;
    bool any =
        glob("/usr/{,local/}lib{,64,/*-linux-*}/pocl/libpocl-devices-{cuda,level0,vulkan}.so",
             GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

void pocl_configure(void)
{
    // A program's files go when it is released.
    setenv("POCL_KERNEL_CACHE", "0", true);
    // Otherwise PoCL compiles each kernel again at its first launch, whatever its binary holds.
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", true);
    if (!getenv("POCL_DEVICES") && !may_drive_a_gpu())
        setenv("POCL_DEVICES", "basic pthread", true);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool pocl_is_twin(const struct target *twin, const struct target *threaded)
{
    return twin->driver_kind == DRIVER_POCL && threaded->driver_kind == DRIVER_POCL &&
           (starts_with(twin->name, "basic-") || starts_with(twin->name, "cpu-minimal-")) &&
           (starts_with(threaded->name, "pthread-") || starts_with(threaded->name, "cpu-"));
}

// Each of the two refuses the other's binaries.
void pocl_adopt_twin(struct target *threaded, const struct target *twin)
{
    char text[sizeof *twin];
    snprintf(text, sizeof text, "%s %s", twin->build_id, twin->name);
    snprintf(threaded->build_id, sizeof threaded->build_id, "%s",
             digest_of(text, strlen(text)).hex);
    if (twin->local_bytes < threaded->local_bytes)
        threaded->local_bytes = twin->local_bytes;
}

// PoCL keeps only 128 kernels loaded. Past that, every launch of a cycle would map its code afresh.
void *pocl_hold_code(const struct target *target, const char *kernel)
{
    char pattern[PATH_MAX];
    glob_t found;
    if (!target->is_cpu || !*scratch_path() ||
        snprintf(pattern, sizeof pattern, "%s/*/%s/*/*.so", scratch_path(), kernel) >= PATH_MAX)
        return NULL;
    void *code = glob(pattern, 0, NULL, &found) == 0 ? dlopen(found.gl_pathv[0], RTLD_NOW) : NULL;
    globfree(&found);
    return code;
}
