// Programs. A binary is the backend's, followed by a stamp that names the device and driver.
#include "tests/tools/driver/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char stamp[2 * sizeof persona.target.name];

static cl_program create_from_source(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *status)
{
    return adopt(backend.clCreateProgramWithSource(context, count, strings, lengths, status));
}

static cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *status)
{
    size_t size = sizes[0] - sizeof stamp;
    if (sizes[0] < sizeof stamp || memcmp(binaries[0] + size, stamp, sizeof stamp) != 0) {
        fputs("test driver: given a binary that it did not build\n", stderr);
        abort();
    }
    cl_int fault = intercept("load", "", CL_INVALID_BINARY);
    if (fault == CL_SUCCESS)
        return adopt(backend.clCreateProgramWithBinary(context, count, devices, &size, binaries,
                                                       statuses, status));
    if (status)
        *status = fault;
    return NULL;
}

static cl_int intercept_build(cl_program program)
{
    size_t size = 0;
    backend.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
    if (size <= 1)
        return CL_SUCCESS;
    char *source = calloc(size + 1, 1);
    if (!source)
        return CL_OUT_OF_HOST_MEMORY;
    backend.clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
    cl_int status = intercept("build", source, CL_BUILD_PROGRAM_FAILURE);
    usleep((useconds_t)(intercepted_delay_ns() / 1000));
    free(source);
    return status;
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data)
{
    cl_int fault = intercept_build(program);
    return fault ? fault : backend.clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int get_info(cl_program program, cl_program_info what, size_t room, void *to,
                       size_t *size_out)
{
    cl_int status = backend.clGetProgramInfo(program, what, room, to, size_out);
    if (status != CL_SUCCESS || !to)
        return status;
    size_t size;
    if (what == CL_PROGRAM_BINARY_SIZES)
        *(size_t *)to += sizeof stamp;
    if (what == CL_PROGRAM_BINARIES &&
        !backend.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL))
        memcpy(*(unsigned char **)to + size, stamp, sizeof stamp);
    return status;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status)
{
    return adopt(backend.clCreateKernel(program, name, status));
}

void override_programs(void)
{
    snprintf(stamp, sizeof stamp, "%s\n%s", persona.target.name, persona.target.driver);
    ours.clCreateProgramWithSource = create_from_source;
    ours.clCreateProgramWithBinary = create_from_binary;
    ours.clBuildProgram = build;
    ours.clGetProgramInfo = get_info;
    ours.clCreateKernel = create_kernel;
}
