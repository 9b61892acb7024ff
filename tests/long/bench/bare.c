// What the machine can do without opfuse, as JSON: the terms of a model's floor, and the bare costs
// that a one-kernel run is compared with. It calls OpenCL itself so as to share no overhead.
//
// Usage: bare DEVICE_NAME launch|peaks
#include "base/median.h"
#include "base/util.h"

#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAMPLES = 2001, PEAK_SAMPLES = 9, CHAIN = 200, PACKET_BYTES = 96, MAX_FOUND = 16 };
enum { SUMS = 12, STEPS = 4096, COPY_BYTES = 128 << 20, UPLOAD_BYTES = 16 << 20 };

static const char source[] = "kernel void touch(global float *x) { x[0] += 1; }\n"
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
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_mem buffer;
    cl_uint width, units;
    bool is_cpu;
    // What the step being timed works on.
    cl_kernel kernel;
    size_t items, group;
    int launches, socket;
    void *pinned;
};

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "bare: cannot %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static cl_device_id find_device(const char *wanted)
{
    cl_platform_id platforms[MAX_FOUND];
    cl_uint platform_count = 0;
    clGetPlatformIDs(MAX_FOUND, platforms, &platform_count);
    for (int p = 0; p < min64(platform_count, MAX_FOUND); p++) {
        cl_device_id devices[MAX_FOUND];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_FOUND, devices, &count);
        for (int d = 0; d < min64(count, MAX_FOUND); d++) {
            char name[256] = "";
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
            if (strstr(name, wanted))
                return devices[d];
        }
    }
    return NULL;
}

static void open_device(struct bench *b, cl_device_id device)
{
    require(device, "find the device");
    cl_device_type type = 0;
    clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    clGetDeviceInfo(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof b->width, &b->width, NULL);
    clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof b->units, &b->units, NULL);
    b->is_cpu = type & CL_DEVICE_TYPE_CPU;
    b->context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    b->queue = clCreateCommandQueue(b->context, device, 0, NULL);
    b->buffer = clCreateBuffer(b->context, CL_MEM_READ_WRITE, (size_t)2 * COPY_BYTES, NULL, NULL);
    b->program = clCreateProgramWithSource(b->context, 1, &(const char *){source}, NULL, NULL);
    char options[128];
    // A precision of 0 prints nothing for 0, which gives a scalar's type its name.
    snprintf(options, sizeof options, "-DVECTOR=float%.0u -DSUMS=%d -DSTEPS=%d",
             b->width > 1 ? b->width : 0, SUMS, STEPS);
    require(clBuildProgram(b->program, 0, NULL, options, NULL, NULL) == CL_SUCCESS, "build");
}

// Many samples give their median; the few of a peak give their best.
static double sample_ns(struct bench *b, void (*step)(struct bench *), int count)
{
    static int64_t times[SAMPLES];
    int64_t best = INT64_MAX;
    for (int i = 0; i < count; i++) {
        int64_t start = monotonic_ns();
        step(b);
        times[i] = monotonic_ns() - start;
        best = min64(best, times[i]);
    }
    return (double)(count == PEAK_SAMPLES ? best : median_of(times, count));
}

static void launch_and_wait(struct bench *b)
{
    for (int i = 0; i < b->launches; i++)
        require(!clEnqueueNDRangeKernel(b->queue, b->kernel, 1, NULL, &b->items, &b->group, 0, NULL,
                                        NULL),
                "launch");
    clFinish(b->queue);
}

static double kernel_ns(struct bench *b, const char *name, size_t items, size_t group, int count)
{
    b->kernel = clCreateKernel(b->program, name, NULL);
    b->items = items;
    b->group = group;
    clSetKernelArg(b->kernel, 0, sizeof(cl_mem), &b->buffer);
    double ns = sample_ns(b, launch_and_wait, count);
    clReleaseKernel(b->kernel);
    return ns / b->launches;
}

static void upload(struct bench *b)
{
    clEnqueueWriteBuffer(b->queue, b->buffer, CL_TRUE, 0, UPLOAD_BYTES, b->pinned, 0, NULL, NULL);
}

static double upload_gbps(struct bench *b)
{
    cl_mem host = clCreateBuffer(b->context, CL_MEM_ALLOC_HOST_PTR, UPLOAD_BYTES, NULL, NULL);
    b->pinned = clEnqueueMapBuffer(b->queue, host, CL_TRUE, CL_MAP_WRITE, 0, UPLOAD_BYTES, 0, NULL,
                                   NULL, NULL);
    require(b->pinned, "map host memory");
    return UPLOAD_BYTES / sample_ns(b, upload, PEAK_SAMPLES);
}

static void print_peaks(struct bench *b)
{
    clEnqueueFillBuffer(b->queue, b->buffer, &(float){0.5F}, sizeof(float), 0,
                        (size_t)2 * COPY_BYTES, 0, NULL, NULL);
    size_t items = (size_t)b->units * (b->is_cpu ? 1024 : 16384);
    double flops = 2.0 * SUMS * STEPS * b->width * (double)items;
    b->launches = 1;
    printf("{\"gflops\": %g",
           flops / kernel_ns(b, "multiply", items, b->is_cpu ? 1 : 128, PEAK_SAMPLES));
    printf(", \"memory_gbps\": %g",
           2.0 * COPY_BYTES / kernel_ns(b, "copy", COPY_BYTES / 16, 128, PEAK_SAMPLES));
    b->launches = CHAIN;
    printf(", \"chained_launch_us\": %g", kernel_ns(b, "touch", 1, 1, PEAK_SAMPLES) / 1e3);
    if (!b->is_cpu)
        printf(", \"upload_gbps\": %g", upload_gbps(b));
    puts("}");
}

static void round_trip(struct bench *b)
{
    char packet[PACKET_BYTES] = {0};
    require(write(b->socket, packet, sizeof packet) > 0, "send");
    require(read(b->socket, packet, sizeof packet) > 0, "receive");
}

static double round_trip_ns(struct bench *b)
{
    int pair[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0, "make sockets");
    pid_t echo = fork();
    require(echo >= 0, "fork");
    if (echo == 0) {
        close(pair[0]);
        char packet[PACKET_BYTES];
        while (read(pair[1], packet, sizeof packet) > 0)
            require(write(pair[1], packet, sizeof packet) > 0, "echo");
        _exit(0);
    }
    close(pair[1]);
    b->socket = pair[0];
    double ns = sample_ns(b, round_trip, SAMPLES);
    close(pair[0]);
    waitpid(echo, NULL, 0);
    return ns;
}

int main(int argc, char **argv)
{
    require(argc == 3, "run without DEVICE_NAME and launch or peaks");
    struct bench b = {.launches = 1};
    if (strcmp(argv[2], "peaks") == 0) {
        // Unpinned, PoCL's threads sometimes share one core for the whole measurement.
        setenv("POCL_AFFINITY", "1", false);
        open_device(&b, find_device(argv[1]));
        print_peaks(&b);
    } else {
        printf("{\"round_trip_us\": %g", round_trip_ns(&b) / 1e3);
        fflush(stdout);
        open_device(&b, find_device(argv[1]));
        printf(", \"launch_us\": %g}\n", kernel_ns(&b, "touch", 1, 1, SAMPLES) / 1e3);
    }
    return EXIT_SUCCESS;
}
