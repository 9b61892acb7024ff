// An OpenCL driver for tests. It forwards to PoCL, but can pose as another device and misbehave.
//
// Choose it with OCL_ICD_VENDORS=build/tests/libtest-driver.so. Then:
//
// OPFUSE_TEST_DEVICE holds settings, `key=value`, parted by semicolons or newlines:
//   preset       a target's name, as `opfuse explain --target` takes: its names, limits and habits
//   platform, name, vendor, version, driver, extensions,
//   compute_units, float_width, max_group_size, local_bytes,
//   image_width, image_height, parameter_bytes, global_bytes, buffer_bytes
//                override one answer. Limits are enforced as well as reported.
//   more_extensions
//                added to the backend's, or to those above
//   discrete     1: the device never works on the host's pages
//   kernel_group_size
//                the most items with which it launches any kernel, whatever the device's limit
//   profiling    0: it refuses a queue that keeps times
//   intel_ip     the answer to CL_DEVICE_IP_VERSION_INTEL
//   signed_dots, mixed_dots  1 where Khronos's packed dot products are accelerated
//   language     the answer to CL_DEVICE_OPENCL_C_VERSION
//   backend      the driver to forward to, such as Oclgrind's
// A preset reports no half arithmetic, subgroups or PTX, since PoCL cannot run them.
//
// OPFUSE_TEST_DRIVER names a folder, which all processes share and a test may change at any time:
//   device       more settings, read when a process loads the driver
//   log          gains a line for each call of the kinds below: the kind, the pid and a detail
//   a file named for a kind of call holds its fault, in settings:
//     action     fail, crash, hang, wait (until this file is removed or replaced), or for a launch:
//                skip (as if it had run), slow (by `ms`; for a build too), stall (the call returns,
//                but its queue waits)
//     match      only calls whose subject holds this text
//     except     only calls whose subject does not
//     after      lets this many such calls pass first
//     times      strikes this many times, in all processes together (default: for ever)
//     status     the OpenCL status of `fail`
//
//   kind         call                          subject
//   open         clCreateContext               the folder of Mesa's cache
//   build        clBuildProgram from source    the source
//   load         clCreateProgramWithBinary
//   allocate     clCreateBuffer, clCreateImage "device", "host", "read-only host" or "image"
//   transfer     reading or writing a buffer   "read", "write", "write rows" or "copy rows"
//   import       importing a dma-buf           the extension's name
//   hand-over    acquiring or releasing one    "acquire" or "release"
//   launch       clEnqueueNDRangeKernel        the kernel's name
//   flush        clFlush
//   finish       clFinish                      the last kernel that this thread launched, if any
//
// It aborts on a binary that another device or driver version built, as real drivers may. Like
// Arm's, it loses what the CPU writes to imported pages during a run.
#pragma once

#include "base/target.h"

#include <CL/cl_icd.h>
#include <stddef.h>

enum { SETTINGS_BYTES = 4096, VALUE_BYTES = 1024, RUBBISH = 0xff };

// The real driver's functions, and ours, which every object that we hand out leads to.
extern cl_icd_dispatch backend, ours;
void *adopt(void *object);

// Answers a query as the clGet...Info functions do.
cl_int answer(const void *value, size_t size, size_t room, void *to, size_t *size_out);

// The last value of a key. False if it has none.
bool setting_text(const char *settings, const char *key, char value[VALUE_BYTES]);
int64_t setting_number(const char *settings, const char *key, int64_t otherwise);
// From the environment and the control folder.
void read_device_settings(char settings[SETTINGS_BYTES]);

// What the device claims to be. A limit of 0 and an empty name are the backend's own.
struct persona {
    struct target target;
    char platform[VALUE_BYTES], extensions[VALUE_BYTES];
    char language[VALUE_BYTES], more_extensions[VALUE_BYTES];
    int64_t kernel_group_size, intel_ip;
    cl_device_integer_dot_product_acceleration_properties_khr dots;
    bool copies_host_pointers, has_profiling;
};
extern struct persona persona;
void persona_start(const char *settings);
bool offers(const char *extension);

enum { CALL_SKIPPED = 1, CALL_STALLED };
// Logs a call and plays any fault. Returns CL_SUCCESS to go on, one of those, or the failure's
// status, for which `usual` is the default.
cl_int intercept(const char *kind, const char *subject, cl_int usual);
// Returns once this kind's fault has been removed or replaced.
void await_healing(const char *kind);
// How much longer this thread's last intercepted call is to take.
int64_t intercepted_delay_ns(void);

cl_mem import_pages(cl_context context, cl_mem_flags flags, void *pages, size_t size,
                    cl_int *status);
void imports_take_over(cl_command_queue queue, cl_kernel kernel);
void imports_hand_back(cl_command_queue queue);

cl_mem refuse_memory(cl_int fault, cl_int *status);
cl_mem import_by_arm(cl_context context, cl_mem_flags flags, const int *fd, size_t size,
                     cl_int *status);
cl_mem import_by_qualcomm(cl_context context, cl_mem_flags flags, const cl_mem_ion_host_ptr *source,
                          size_t size, cl_int *status);
// One of cl_khr_external_memory's functions, or NULL.
void *find_hand_over(const char *name);

void override_memory(void);
void override_dma_bufs(void);
void override_imports(void);
void override_programs(void);
void override_commands(void);
