// What is asked of PoCL in particular.
//
// Beside its threaded CPU device, PoCL has one that runs each command in the thread that enqueues
// it. That twin stays hidden, and takes the threaded device's place. It unpacks each kernel as a
// shared library, whose function our own threads call: a launch through PoCL takes microseconds,
// under locks that all threads share.
#include "base/arena.h"
#include "base/cores.h"
#include "base/util.h"
#include "base/warning.h"
#include "device/opencl.h"
#include "device/scratch.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdatomic.h>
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
    threaded->compute_units =
        (int)min64(min64(threaded->compute_units, core_count()), MAX_POOL_THREADS);
    threaded->little_units = little_units("", threaded->compute_units);
    if (twin->local_bytes < threaded->local_bytes)
        threaded->local_bytes = twin->local_bytes;
}

bool pocl_can_be_called(const struct target *twin)
{
    long release = strtol(twin->driver, NULL, 10);
    return release >= 3 && release <= 7;
}

struct pocl_code {
    struct pocl_code *next;
    void *library;
    pocl_group_function *function;
    char kernel[];
};

// A kernel's name holds its source's digest, so any program's copy will do.
static void *open_library(const char *kernel)
{
    char pattern[3 * PATH_MAX], *end = pattern;
    for (const char *at = scratch_path(); *at; *end++ = *at++)
        if (strchr("*?[\\", *at))
            *end++ = '\\';
    if (end == pattern || snprintf(end, PATH_MAX, "/*/%s/*/*.so", kernel) >= PATH_MAX)
        return NULL;
    glob_t found;
    void *library = NULL;
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; !library && i < found.gl_pathc; i++)
            library = dlopen(found.gl_pathv[i], RTLD_NOW);
    globfree(&found);
    return library;
}

static struct pocl_code *load_code(const char *kernel)
{
    struct pocl_code *code = calloc(1, sizeof *code + strlen(kernel) + 1);
    if (!code)
        out_of_memory();
    memcpy(code->kernel, kernel, strlen(kernel) + 1);
    char symbol[NAME_MAX];
    snprintf(symbol, sizeof symbol, "_pocl_kernel_%s_workgroup", kernel);
    if ((code->library = open_library(kernel)))
        code->function = (pocl_group_function *)dlsym(code->library, symbol);
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!code->function && !atomic_flag_test_and_set(&has_warned))
        warning("PoCL's code for %s was not found, so it runs on one core; "
                "POCL_DEVICES=pthread uses all",
                kernel);
    return code;
}

pocl_group_function *pocl_find_function(struct program *program, const char *kernel)
{
    pthread_mutex_lock(&program->device->lock);
    struct pocl_code *code = program->codes;
    while (code && strcmp(code->kernel, kernel) != 0)
        code = code->next;
    pthread_mutex_unlock(&program->device->lock);
    if (code)
        return code->function;
    code = load_code(kernel);
    pthread_mutex_lock(&program->device->lock);
    code->next = program->codes;
    program->codes = code;
    pthread_mutex_unlock(&program->device->lock);
    return code->function;
}

void pocl_forget_functions(struct program *program)
{
    for (struct pocl_code *code; (code = program->codes); free(code)) {
        program->codes = code->next;
        if (code->library)
            dlclose(code->library);
    }
}

// The context's layout differs between releases. Our kernels read only their group's extents from
// it, which are all 1.
void pocl_run_groups(pocl_group_function *function, void *const *arguments, int64_t first,
                     int64_t count)
{
    size_t context[32];
    for (size_t i = 0; i < COUNT_OF(context); i++)
        context[i] = 1;
    for (int64_t group = first; group < first + count; group++)
        function(arguments, context, (size_t)group, 0, 0);
}
