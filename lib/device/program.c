#include "device/program.h"

#include "base/text.h"
#include "base/warning.h"
#include "device/opencl.h"
#include "device/scratch.h"

#include <stdlib.h>
#include <string.h>

enum { LOG_BYTES_SHOWN = 1000, LINES_AROUND = 4, COLUMNS_SHOWN = 100 };

static const char *build_log(const struct device *device, cl_program program, struct arena *arena)
{
    size_t size = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = arena_new(arena, char, size + 1);
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

// Compilers write "file:line:column". 0 if the log names no line.
static long first_line_named(const char *log)
{
    for (const char *colon = log; (colon = strchr(colon, ':')); colon++) {
        char *end;
        long line = strtol(colon + 1, &end, 10);
        if (line > 0 && *end == ':')
            return line;
    }
    return 0;
}

static const char *numbered_excerpt(struct arena *arena, const char *source, long centre)
{
    struct text text = {.arena = arena};
    for (long line = 1; centre > 0 && *source && line <= centre + LINES_AROUND; line++) {
        int length = (int)strcspn(source, "\n");
        if (line >= centre - LINES_AROUND)
            text_printf(&text, "\n%c%4ld  %.*s", line == centre ? '>' : ' ', line,
                        length < COLUMNS_SHOWN ? length : COLUMNS_SHOWN, source);
        source += length + (source[length] == '\n');
    }
    return text_string(&text);
}

static cl_int build(const struct device *device, cl_program program)
{
    struct build_options options = target_build_options(&device->target);
    return clBuildProgram(program, 1, &device->id, options.text, NULL, NULL);
}

static bool build_source(struct device *device, cl_program program, const char *source,
                         struct arena *arena, struct error *error)
{
    cl_int status = build(device, program);
    if (status != CL_BUILD_PROGRAM_FAILURE)
        return opencl_ok(status, "build a program", error);
    const char *log = build_log(device, program, arena);
    return fail(error, ERROR_COMPILE_FAILED, "the OpenCL compiler refused it:\n%.*s%s",
                LOG_BYTES_SHOWN, log, numbered_excerpt(arena, source, first_line_named(log)));
}

// Mali's driver finishes compiling only when a kernel is made.
static bool make_every_kernel(cl_program program, struct arena *arena, struct error *error)
{
    cl_uint count = 0;
    cl_int status = clCreateKernelsInProgram(program, 0, NULL, &count);
    cl_kernel *kernels = arena_new(arena, cl_kernel, count + 1);
    if (status == CL_SUCCESS)
        status = clCreateKernelsInProgram(program, count, kernels, NULL);
    for (cl_uint i = 0; status == CL_SUCCESS && i < count; i++)
        clReleaseKernel(kernels[i]);
    return opencl_ok(status, "make a kernel", error);
}

static bool fetch_binary(cl_program program, struct arena *arena, struct binary *binary,
                         struct error *error)
{
    size_t size = 0;
    cl_int status = clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    unsigned char *bytes = arena_new(arena, unsigned char, size + 1);
    if (status == CL_SUCCESS)
        status = size ? clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL)
                      : CL_INVALID_BINARY;
    *binary = (struct binary){bytes, size, digest_of(bytes, size)};
    return opencl_ok(status, "hand over a program's binary", error);
}

// PoCL aborts on missing a file of a program, or makes a binary that lacks it.
static bool check_scratch(const struct device *device, int64_t bytes, struct error *error)
{
    const char *fault = device->driver->needs_scratch ? scratch_fault(scratch_path(), bytes) : NULL;
    return !fault || fail(error, ERROR_DEVICE_LOST, "the driver's scratch folder %s %s",
                          scratch_path(), fault);
}

bool program_compile(struct device *device, const char *source, struct arena *arena,
                     struct binary *binary, struct error *error)
{
    cl_int status;
    cl_program program = clCreateProgramWithSource(device->context, 1, &source, NULL, &status);
    if (!opencl_ok(status, "take a program's source", error))
        return false;
    bool ok = build_source(device, program, source, arena, error) &&
              make_every_kernel(program, arena, error) &&
              fetch_binary(program, arena, binary, error);
    ok = check_scratch(device, ok ? 0 : SCRATCH_BYTES_TO_COMPILE, error) && ok;
    clReleaseProgram(program);
    return ok;
}

static bool build_binary(struct program *program, const struct binary *binary, struct error *error)
{
    struct device *device = program->device;
    const unsigned char *bytes = binary->bytes;
    cl_int status;
    program->handle = clCreateProgramWithBinary(device->context, 1, &device->id, &binary->size,
                                                &bytes, NULL, &status);
    if (status == CL_SUCCESS)
        status = build(device, program->handle);
    return opencl_ok(status, "load a program's binary", error);
}

static void free_program(struct program *program)
{
    pocl_forget_functions(program);
    if (program->handle)
        clReleaseProgram(program->handle);
    free(program);
}

// PoCL never frees the metadata that it reads from a binary, about 3 kB a kernel. So programs stay
// for a while after their graphs, and a client that comes and goes costs nothing.
static void keep_loaded(struct device *device, const struct digest *digest)
{
    struct program *kept = (struct program *)shared_find(device, &device->programs, digest);
    pthread_mutex_lock(&device->lock);
    struct program **place = &device->kept_programs[device->programs_loaded++ % KEPT_PROGRAMS];
    struct program *oldest = *place;
    *place = kept;
    pthread_mutex_unlock(&device->lock);
    program_release(oldest);
}

struct program *program_load(struct device *device, const struct binary *binary,
                             struct error *error)
{
    // Unpacked, it takes whole pages for each of many small files.
    if (!check_scratch(device, 2 * (int64_t)binary->size, error)) {
        warning("%s", error->message);
        return NULL;
    }
    struct program *program =
        (struct program *)shared_find(device, &device->programs, &binary->digest);
    if (program)
        return program;
    program = calloc(1, sizeof *program);
    if (!program)
        out_of_memory();
    program->device = device;
    if (!build_binary(program, binary, error)) {
        free_program(program);
        return NULL;
    }
    shared_add(device, &device->programs, &program->shared, &binary->digest);
    if (device->driver->leaks_programs)
        keep_loaded(device, &binary->digest);
    return program;
}

void program_release(struct program *program)
{
    if (program && shared_drop(program->device, &program->device->programs, &program->shared))
        free_program(program);
}
