// The GPUs that Linux knows of, whether or not OpenCL does. Nothing here loads a driver.
#pragma once

#include "base/target.h"
#include "board/sysroot.h"

// A kernel driver, and the OpenCL drivers that can work through it.
struct gpu_module {
    const char *name, *maker;
    enum target_kind kind;
    const char *bound_as;  // a pattern for its name in sysfs, where that is another
    const char *mesa;      // for RUSTICL_ENABLE; NULL where Mesa has no OpenCL for it
    int least_mesa;        // 2403 for 24.3
    const char *library;   // a pattern for the maker's own OpenCL driver, or NULL
    const char *install;   // how to get that
    const char *companion; // a pattern for further nodes that it opens, where they exist
};

// The last has no name.
extern const struct gpu_module gpu_modules[];

struct gpu {
    const struct gpu_module *module; // with no node, only the likeliest
    const char *node;                // NULL until a kernel driver has set the GPU up
};

typedef LIST(struct gpu) gpu_list;

// Display controllers and NPUs are left out, though they may have render nodes too.
gpu_list gpus_find(struct arena *arena);

// As in "Arm GPU (panthor)".
const char *gpu_title(struct arena *arena, const struct gpu *gpu);

// All that its OpenCL driver opens: Mesa's, or else the maker's.
path_list gpu_nodes(struct arena *arena, const struct gpu *gpu, bool by_maker);
// R_OK, with W_OK unless reading is enough.
int node_needs(const char *node);
// 0 if this process may open it, or else an errno value.
int node_refusal(struct arena *arena, const char *node);
