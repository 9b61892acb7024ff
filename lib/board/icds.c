#include "board/icds.h"

#include "base/util.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

const char *icds_variable(void)
{
    static const char *const variables[] = {"OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value)
            return variables[i];
    }
    return NULL;
}

const char *icds_place(struct arena *arena)
{
    const char *variable = icds_variable();
    return variable ? getenv(variable) : sysroot_path(arena, "/etc/OpenCL/vendors");
}

static void add_file(struct arena *arena, icd_list *icds, const char *path)
{
    list_push(arena, icds, (struct icd){arena_printf(arena, "%s", path), first_line(arena, path)});
}

// A variable may also name one .icd file, or a library.
icd_list icds_find(struct arena *arena)
{
    icd_list icds = {0};
    const char *place = icds_place(arena);
    glob_t found;
    if (glob(arena_printf(arena, "%s/*.icd", place), 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_file(arena, &icds, found.gl_pathv[i]);
    else if (fnmatch("*.icd", place, 0) == 0)
        add_file(arena, &icds,
                 strchr(place, '/') ? place : arena_printf(arena, "/etc/OpenCL/vendors/%s", place));
    else if (fnmatch("*.so*", path_name(place), 0) == 0)
        list_push(arena, &icds, (struct icd){icds_variable(), place});
    globfree(&found);
    return icds;
}

const struct icd *icd_matching(const icd_list *icds, const char *pattern)
{
    list_each (icd, icds)
        if (pattern && fnmatch(pattern, path_name(icd->library), 0) == 0)
            return icd;
    return NULL;
}

const struct icd *icd_for(const icd_list *icds, const struct gpu_module *module)
{
    const struct icd *own = icd_matching(icds, module->library);
    return own || !module->mesa ? own : icd_matching(icds, RUSTICL_LIBRARY);
}
