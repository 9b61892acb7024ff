// Mesa's OpenCL driver, rusticl, offers only the GPUs that RUSTICL_ENABLE names.
#pragma once

#include "board/gpus.h"

// Sets the variable for every GPU driver, but not for llvmpipe, which is slower than PoCL. It does
// nothing if the user has set it, or if a GPU here has its maker's driver, which a second device
// could displace as the default. Call it before a driver is loaded, and before starting threads.
void mesa_enable_gpus(void);
// Whether the variable has one of the module's names.
bool mesa_is_enabled(const struct gpu_module *module);

// Earlier releases have cl_khr_fp16 only as an experiment, which is left off.
enum { MESA_WITH_HALVES = 2502 };

bool is_rusticl(const struct target *target);
// 2403 for "24.3.1", or 0.
int mesa_release(const char *version);
// Rusticl offers any GPU that it is asked for, also from before it could drive it.
bool mesa_is_too_old(const struct target *target);

// Whether the device is a GPU of the module's maker.
bool module_suits(const struct gpu_module *module, const struct target *target);
