// What is known of each OpenCL driver, as opposed to the hardware that it drives.
#pragma once

#include "base/target.h"

// Which OpenCL C a driver is told that the source is.
enum dialect {
    DIALECT_DEFAULT,   // it is not told, and takes 1.2
    DIALECT_1_2,       // it would take 3.0, whose pointers are generic
    DIALECT_SUBGROUPS, // the device's latest, where that is what declares cl_khr_subgroups
};

// Folders of the cache, for the drivers whose binaries are not machine code. They get emptied, so
// their names must be nobody else's.
#define CUDA_CACHE "opfuse-cuda-cache"
#define MESA_CACHE "opfuse-mesa-cache"

// For a driver that compiles at launch, kernels begin with this, so that a launch can do nothing.
#define IDLE_GUARD "if (first_group == ~0u) return; "

struct driver {
    const char *name;
    bool is_mesa;
    // It inlines every function by itself. Llvmpipe makes calls, and crashes on a barrier in one.
    bool inlines_everything;
    enum dialect dialect;
    // Where it keeps what it makes of a binary on loading it; NULL if that compiles nothing.
    const char *cache;
    // It finishes each kernel at its first launch.
    bool compiles_at_launch;
    // It loads from an address that a whole group shares, even where a branch has ruled that out.
    bool hoists_uniform_loads;
    // CL_KERNEL_WORK_GROUP_SIZE is below what it launches. Its compiler fits each kernel to its
    // group, or refuses it.
    bool understates_groups;
    // CL_MEM_USE_HOST_PTR may be the host's own pages, and coherent with its caches.
    bool may_use_host_pages;
    // Weights can be read where they are mapped. Intel's kernel drivers pin a user pointer for
    // writing, which fails on such pages, and Arm's cleans the cache over an import for every job.
    bool reads_mapped_weights;
    // It never closes the descriptor of a dma-buf that it has imported.
    bool borrows_descriptors;
    // It unpacks binaries into files.
    bool needs_scratch;
    // It never frees what it reads from a binary, so programs are kept for their next use.
    bool leaks_programs;
    // It opens one context at a time, in all processes together.
    bool opens_in_turn;
    // A work-group that has started keeps running while others wait for it, and sees their stores
    // through the fences of PTX's memory model.
    bool orders_groups;
    // It runs the commands of several queues side by side.
    bool overlaps_queues;
    // It starts nothing before a flush, and the GPU would idle while a run is enqueued. Or 0.
    int launches_per_flush;
};

// For target_classify, once the kind of hardware is known.
enum driver_kind driver_kind_of(const struct target *target);

const struct driver *target_driver(const struct target *target);

// Why the device cannot run this project's kernels, or NULL if it can.
const char *target_unusable(const struct target *target);

struct build_options {
    char text[64];
};

// What clBuildProgram is given.
struct build_options target_build_options(const struct target *target);
