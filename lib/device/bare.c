#include "device/bare.h"

#include "base/median.h"
#include "base/util.h"
#include "board/mesa.h"
#include "device/opencl.h"
#include "device/scratch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LAUNCH_SAMPLES = 2001, PEAK_SAMPLES = 9, CHAIN = 200, GROUP_ITEMS = 128 };
enum { SUMS = 12, STEPS = 4096, BUFFER_BYTES = 256 << 20, UPLOAD_BYTES = 16 << 20 };
// A board's kernel driver resets a GPU that one launch holds for half a second.
enum { LONG_ENOUGH_NS = 30000000 };

static const char source[] = "#ifdef cl_khr_fp16\n"
                             "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
                             "#endif\n"
                             "kernel void touch(global float *x) { x[0] += 1; }\n"
                             "kernel void copy(global float4 *x) {\n"
                             "    x[get_global_id(0)] = x[get_global_id(0) + get_global_size(0)];\n"
                             "}\n"
                             "kernel void multiply(global VECTOR *x) {\n"
                             "    VECTOR sums[SUMS], a = x[0], b = x[1];\n"
                             "    #pragma unroll\n"
                             "    for (int i = 0; i < SUMS; i++) sums[i] = x[i + 2];\n"
                             "    #pragma unroll 8\n"
                             "    for (int step = 0; step < STEPS; step++)\n"
                             "        #pragma unroll\n"
                             "        for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * a + b;\n"
                             "    #pragma unroll\n"
                             "    for (int i = 0; i < SUMS; i++) a += sums[i];\n"
                             "    x[SUMS + 2 + get_global_id(0)] = a;\n"
                             "}\n";

struct bench {
    struct target target;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_mem buffer;
    size_t bytes;
    cl_int status; // the first failure, after which nothing more is timed
    // What the step being timed works on.
    cl_kernel kernel;
    size_t items, group;
    int launches;
    void *pinned;
};

static bool keep(struct bench *bench, cl_int status)
{
    if (bench->status == CL_SUCCESS)
        bench->status = status;
    return bench->status == CL_SUCCESS;
}

static bool find_device(struct bench *bench, struct bare_device wanted)
{
    cl_platform_id platforms[MAX_DEVICES];
    cl_uint platform_count = 0;
    clGetPlatformIDs(MAX_DEVICES, platforms, &platform_count);
    for (int p = 0; p < min64(platform_count, MAX_DEVICES); p++) {
        cl_device_id devices[MAX_DEVICES];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count);
        for (int d = 0; d < min64(count, MAX_DEVICES); d++) {
            bench->id = devices[d];
            describe_device(platforms[p], devices[d], &bench->target);
            if (strstr(bench->target.platform, wanted.platform) &&
                strstr(bench->target.name, wanted.name))
                return true;
        }
    }
    return false;
}

static bool open_bench(struct bench *bench, struct bare_device wanted, struct error *error)
{
    *bench = (struct bench){.launches = 1};
    mesa_enable_gpus();
    scratch_enter(NULL);
    if (!find_device(bench, wanted))
        return fail(error, ERROR_DEVICE_LOST, "no OpenCL device is called '%s'", wanted.name);
    const struct target *target = &bench->target;
    bench->bytes = BUFFER_BYTES;
    while ((int64_t)bench->bytes > min64(target->max_buffer_bytes, target->global_bytes / 4))
        bench->bytes /= 2;
    cl_int *status = &bench->status;
    bench->context = clCreateContext(NULL, 1, &bench->id, NULL, NULL, status);
    if (*status == CL_SUCCESS)
        bench->queue = clCreateCommandQueue(bench->context, bench->id, 0, status);
    if (*status == CL_SUCCESS)
        bench->buffer =
            clCreateBuffer(bench->context, CL_MEM_READ_WRITE, bench->bytes, NULL, status);
    return opencl_ok(*status, "open the device", error);
}

static void close_bench(struct bench *bench)
{
    if (bench->program)
        clReleaseProgram(bench->program);
    if (bench->buffer)
        clReleaseMemObject(bench->buffer);
    if (bench->queue)
        clReleaseCommandQueue(bench->queue);
    if (bench->context)
        clReleaseContext(bench->context);
    scratch_leave();
}

static bool build(struct bench *bench, const char *type, int width)
{
    char options[128];
    // A precision of 0 prints nothing for 0, which gives a scalar's type its name.
    snprintf(options, sizeof options, "-w -DVECTOR=%s%.0d -DSUMS=%d -DSTEPS=%d", type,
             width > 1 ? width : 0, SUMS, STEPS);
    if (bench->program)
        clReleaseProgram(bench->program);
    cl_int status;
    bench->program =
        clCreateProgramWithSource(bench->context, 1, &(const char *){source}, NULL, &status);
    return keep(bench, status) &&
           keep(bench, clBuildProgram(bench->program, 0, NULL, options, NULL, NULL));
}

// Many samples give their median, and a few their best.
static double sample_ns(struct bench *bench, void (*step)(struct bench *), int count)
{
    int64_t times[LAUNCH_SAMPLES] = {0}, best = INT64_MAX;
    for (int i = 0; i < count && bench->status == CL_SUCCESS; i++) {
        int64_t start = monotonic_ns();
        step(bench);
        times[i] = monotonic_ns() - start;
        best = min64(best, times[i]);
    }
    return (double)(count == LAUNCH_SAMPLES ? median_of(times, count) : best);
}

static void launch_and_wait(struct bench *bench)
{
    for (int i = 0; i < bench->launches; i++)
        keep(bench, clEnqueueNDRangeKernel(bench->queue, bench->kernel, 1, NULL, &bench->items,
                                           &bench->group, 0, NULL, NULL));
    keep(bench, clFinish(bench->queue));
}

// `group` is a power of two that divides `items`.
static double kernel_ns(struct bench *bench, const char *name, size_t items, size_t group,
                        int count)
{
    cl_int status;
    size_t largest = group;
    bench->kernel = clCreateKernel(bench->program, name, &status);
    keep(bench, status);
    if (!bench->kernel)
        return 1;
    clGetKernelWorkGroupInfo(bench->kernel, bench->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest,
                             &largest, NULL);
    bench->items = items;
    for (bench->group = group; bench->group > 1 && bench->group > largest;)
        bench->group /= 2;
    keep(bench, clSetKernelArg(bench->kernel, 0, sizeof(cl_mem), &bench->buffer));
    double ns = sample_ns(bench, launch_and_wait, count);
    clReleaseKernel(bench->kernel);
    return ns / bench->launches;
}

static bool fill(struct bench *bench, const void *value, size_t size)
{
    return keep(bench, clEnqueueFillBuffer(bench->queue, bench->buffer, value, size, 0,
                                           bench->bytes, 0, NULL, NULL));
}

// With as many items as fill a large GPU, unless fewer take long enough.
static double multiply_gflops(struct bench *bench, int width)
{
    bool is_cpu = bench->target.is_cpu;
    size_t units = (size_t)bench->target.compute_units, group = is_cpu ? 1 : GROUP_ITEMS;
    size_t items = units * GROUP_ITEMS, most = units * (is_cpu ? 1024 : 16384);
    size_t room = bench->bytes / sizeof(float) / (size_t)width;
    while (items < most && 2 * items + SUMS + 2 <= room &&
           kernel_ns(bench, "multiply", items, group, 2) < LONG_ENOUGH_NS)
        items *= 2;
    return 2.0 * SUMS * STEPS * width * (double)items /
           kernel_ns(bench, "multiply", items, group, PEAK_SAMPLES);
}

// A GPU's halves go two to a register, whatever width its driver reports.
static double half_gflops(struct bench *bench)
{
    cl_uint native = 0;
    clGetDeviceInfo(bench->id, CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF, sizeof native, &native, NULL);
    int width = (int)min64(max64(native, 2), 16);
    bool is_ready = build(bench, "half", width) &&
                    fill(bench, &(uint16_t){half_from_double(0.5)}, sizeof(uint16_t));
    return is_ready ? multiply_gflops(bench, width) : 0;
}

static void upload(struct bench *bench)
{
    size_t bytes = (size_t)min64(UPLOAD_BYTES, (int64_t)bench->bytes);
    keep(bench, clEnqueueWriteBuffer(bench->queue, bench->buffer, CL_TRUE, 0, bytes, bench->pinned,
                                     0, NULL, NULL));
}

static double upload_gbps(struct bench *bench)
{
    size_t bytes = (size_t)min64(UPLOAD_BYTES, (int64_t)bench->bytes);
    cl_int status;
    cl_mem host = clCreateBuffer(bench->context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &status);
    keep(bench, status);
    if (!host)
        return 0;
    bench->pinned = clEnqueueMapBuffer(bench->queue, host, CL_TRUE, CL_MAP_WRITE, 0, bytes, 0, NULL,
                                       NULL, &status);
    keep(bench, status);
    double gbps = (double)bytes / sample_ns(bench, upload, PEAK_SAMPLES);
    if (bench->pinned)
        clEnqueueUnmapMemObject(bench->queue, host, bench->pinned, 0, NULL, NULL);
    clFinish(bench->queue);
    clReleaseMemObject(host);
    return gbps;
}

static void measure(struct bench *bench, struct peaks *peaks)
{
    int width = (int)min64(max64(bench->target.float_width, 1), 16);
    if (!build(bench, "float", width) || !fill(bench, &(float){0.5F}, sizeof(float)))
        return;
    peaks->gflops = multiply_gflops(bench, width);
    peaks->memory_gbps =
        (double)bench->bytes /
        kernel_ns(bench, "copy", bench->bytes / 2 / sizeof(cl_float4), GROUP_ITEMS, PEAK_SAMPLES);
    bench->launches = CHAIN;
    peaks->chained_launch_us = kernel_ns(bench, "touch", 1, 1, PEAK_SAMPLES) / 1e3;
    bench->launches = 1;
    peaks->upload_gbps = bench->target.is_cpu ? 0 : upload_gbps(bench);
    peaks->half_gflops = bench->target.has_fp16 ? half_gflops(bench) : 0;
}

bool bare_peaks(struct bare_device device, struct peaks *peaks, struct error *error)
{
    // Unpinned, PoCL's threads sometimes share one core for the whole measurement.
    setenv("POCL_AFFINITY", "1", false);
    struct bench bench;
    *peaks = (struct peaks){0};
    bool ok = open_bench(&bench, device, error);
    if (ok)
        measure(&bench, peaks);
    close_bench(&bench);
    return ok && opencl_ok(bench.status, "time a bare kernel", error);
}

bool bare_launch_us(struct bare_device device, double *microseconds, struct error *error)
{
    struct bench bench;
    bool ok = open_bench(&bench, device, error);
    if (ok && build(&bench, "float", 1))
        *microseconds = kernel_ns(&bench, "touch", 1, 1, LAUNCH_SAMPLES) / 1e3;
    close_bench(&bench);
    return ok && opencl_ok(bench.status, "time a bare launch", error);
}
