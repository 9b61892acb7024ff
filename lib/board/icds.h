// The installable client drivers that the OpenCL loader will try, and which GPUs they are for.
#pragma once

#include "board/gpus.h"

#define RUSTICL_LIBRARY "libRusticlOpenCL*"
#define CLOVER_LIBRARY "libMesaOpenCL*"

struct icd {
    const char *file; // the .icd file, or else the variable that names the library
    const char *library;
};

typedef LIST(struct icd) icd_list;

// The variable that sends the loader elsewhere than /etc/OpenCL/vendors, or NULL.
const char *icds_variable(void);
// The folder of .icd files, or whatever that variable names.
const char *icds_place(struct arena *arena);
icd_list icds_find(struct arena *arena);

// By a pattern for the library's file name, which may be NULL. NULL if there is none.
const struct icd *icd_matching(const icd_list *icds, const char *pattern);
// The maker's own, or else Mesa's, or else NULL.
const struct icd *icd_for(const icd_list *icds, const struct gpu_module *module);
