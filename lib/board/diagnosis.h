// Why OpenCL does not offer a GPU that the kernel has.
#pragma once

#include "board/finding.h"
#include "board/icds.h"

struct opencl_offer {
    const struct target *devices;
    int count;
    const char *mesa_version; // "" unless it was learnt otherwise than from these devices
};

// Whether the device would be the default, were it the only GPU.
bool is_usable_gpu(const struct target *target);

// Each GPU's obstacles, the first first. It loads the drivers' libraries, so it may crash or hang.
finding_list diagnose_gpus(struct arena *arena, const struct opencl_offer *offer);
