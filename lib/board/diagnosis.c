#include "board/diagnosis.h"

#include "base/drivers.h"
#include "board/accounts.h"
#include "board/mesa.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define INSTALL_MESA "sudo apt install mesa-opencl-icd"
#define NEWER_MESA "install a newer mesa-opencl-icd; Debian has one in its backports"

struct inquiry {
    struct arena *arena;
    const struct opencl_offer *offer;
    icd_list icds;
    const struct gpu *gpu;
    finding_list findings;
};

bool is_usable_gpu(const struct target *target)
{
    return !target->is_cpu && !target_unusable(target) && !mesa_is_too_old(target);
}

static PRINTF_LIKE(4) void find(struct inquiry *inquiry, const char *cause, const char *remedy,
                                const char *format, ...)
{
    struct arena *arena = inquiry->arena;
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(arena, format, args);
    va_end(args);
    list_push(arena, &inquiry->findings,
              finding_of(cause, gpu_title(arena, inquiry->gpu), text, remedy));
}

static bool is_offered(const struct inquiry *inquiry)
{
    const struct opencl_offer *offer = inquiry->offer;
    for (const struct target *device = offer->devices; device < offer->devices + offer->count;
         device++)
        if (is_usable_gpu(device) && module_suits(inquiry->gpu->module, device))
            return true;
    return false;
}

static const char *mesa_version(const struct opencl_offer *offer)
{
    for (int i = 0; i < offer->count; i++)
        if (is_rusticl(&offer->devices[i]))
            return offer->devices[i].driver;
    return offer->mesa_version;
}

static const char *mesa_needed(const struct inquiry *inquiry)
{
    int least = inquiry->gpu->module->least_mesa;
    return arena_printf(inquiry->arena, "Mesa %d.%d or later", least / 100, least % 100);
}

static void check_node(struct inquiry *inquiry, const char *node)
{
    struct arena *arena = inquiry->arena;
    int refusal = node_refusal(arena, node);
    if (refusal == EACCES)
        list_push(arena, &inquiry->findings,
                  node_is_forbidden(arena, inquiry->gpu, node, running_as_service(arena)));
    else if (refusal == ENOENT && strcmp(node, "/dev/nvidia-uvm") == 0)
        find(inquiry, "sandbox",
             "sudo nvidia-modprobe -u -c 0    # at each boot, as the unit's ExecStartPre=+",
             "%s is missing, and the driver cannot make it from inside a sandbox", node);
    else if (refusal)
        find(inquiry, "sandbox",
             "give a container the node with --device; for a unit, look for PrivateDevices= or "
             "DeviceAllow= in `systemctl cat`",
             "the kernel has it, but a container or a sandbox %s %s",
             refusal == ENOENT ? "hides" : "forbids", node);
}

// The loader passes over such a driver in silence.
static bool check_library(struct inquiry *inquiry, const struct icd *icd)
{
    void *library = dlopen(icd->library, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        find(inquiry, "library", "install the library that is missing, or correct that name",
             "%s names a library that does not load: %s", icd->file, dlerror());
    else if (!dlsym(library, "clGetExtensionFunctionAddress"))
        find(inquiry, "library", "install a build of it that has OpenCL",
             "%s names %s, which is no OpenCL driver", icd->file, icd->library);
    else
        return true;
    return false;
}

static bool check_mesa(struct inquiry *inquiry)
{
    const struct gpu_module *module = inquiry->gpu->module;
    const char *version = mesa_version(inquiry->offer), *enabled = getenv("RUSTICL_ENABLE");
    const char *remedy = arena_printf(inquiry->arena, "set RUSTICL_ENABLE=%s%s", module->mesa,
                                      enabled ? ", or unset it" : "");
    if (mesa_release(version) && mesa_release(version) < module->least_mesa)
        find(inquiry, "old_mesa", NEWER_MESA, "it needs %s, and this is %s", mesa_needed(inquiry),
             version);
    else if (!enabled)
        find(inquiry, "rusticl_enable", remedy,
             "Mesa was not asked for it, since another GPU has its maker's driver");
    else if (!mesa_is_enabled(module))
        find(inquiry, "rusticl_enable", remedy, "RUSTICL_ENABLE is \"%s\", which leaves it out",
             enabled);
    else
        return true;
    return false;
}

static const char *installed_library(struct arena *arena, const char *pattern)
{
    path_list found = {0};
    if (pattern)
        found = sysroot_glob(
            arena, arena_printf(arena, "/usr/{,local/}lib{/*-linux-*,,64}{,/*}/%s.so*", pattern));
    return found.count ? found.items[0] : NULL;
}

static bool check_unlisted_library(struct inquiry *inquiry)
{
    struct arena *arena = inquiry->arena;
    const struct gpu_module *module = inquiry->gpu->module;
    const char *library = installed_library(arena, module->library);
    if (!library && module->mesa)
        library = installed_library(arena, RUSTICL_LIBRARY);
    if (library && icds_variable())
        find(inquiry, "no_icd_file", arena_printf(arena, "unset %s", icds_variable()),
             "%s is installed, but %s leads the loader past it", library, icds_variable());
    else if (library)
        find(inquiry, "no_icd_file",
             arena_printf(arena,
                          "sudo mkdir -p /etc/OpenCL/vendors && echo %s | sudo tee "
                          "/etc/OpenCL/vendors/%s.icd",
                          library, module->name),
             "%s is installed, but no file in /etc/OpenCL/vendors names it", library);
    return !library;
}

static const char *how_to_install(const struct inquiry *inquiry)
{
    const struct gpu_module *module = inquiry->gpu->module;
    if (!module->mesa)
        return module->install;
    return arena_printf(inquiry->arena, INSTALL_MESA "    # %s%s%s", mesa_needed(inquiry),
                        module->install ? "; or " : "", module->install ? module->install : "");
}

// A driver for the same maker's other kernel driver, as after a change of kernel.
static const struct icd *mismatched_icd(const struct inquiry *inquiry)
{
    for (const struct gpu_module *other = gpu_modules; other->name; other++)
        if (strcmp(other->maker, inquiry->gpu->module->maker) == 0 &&
            icd_for(&inquiry->icds, other))
            return icd_for(&inquiry->icds, other);
    return NULL;
}

static void find_no_driver(struct inquiry *inquiry)
{
    const struct gpu_module *module = inquiry->gpu->module;
    const struct icd *other = mismatched_icd(inquiry);
    if (module->mesa && icd_matching(&inquiry->icds, CLOVER_LIBRARY))
        find(inquiry, "clover", NEWER_MESA,
             "this Mesa has only Clover, which lacks OpenCL C 1.2; it needs rusticl, of %s",
             mesa_needed(inquiry));
    else if (other)
        find(inquiry, "no_driver", how_to_install(inquiry),
             "%s cannot work through the kernel driver %s", path_name(other->library),
             module->name);
    else
        find(inquiry, "no_driver", how_to_install(inquiry), "no OpenCL driver for it is installed");
}

static void find_no_device(struct inquiry *inquiry, const struct icd *icd, bool is_makers)
{
    struct arena *arena = inquiry->arena;
    const struct gpu_module *module = inquiry->gpu->module;
    const char *otherwise =
        !is_makers ? arena_printf(arena, "it needs %s, built for this GPU", mesa_needed(inquiry))
        : module->mesa ? arena_printf(arena, "or try Mesa's, with RUSTICL_ENABLE=%s", module->mesa)
                       : "the library must be the one for this GPU and this kernel";
    find(inquiry, "no_device",
         arena_printf(arena, "sudo dmesg | grep -i %s    # %s", module->name, otherwise),
         "%s loads, but does not offer it", icd->library);
}

static void check_driver(struct inquiry *inquiry)
{
    const struct gpu_module *module = inquiry->gpu->module;
    const struct icd *icd = icd_for(&inquiry->icds, module);
    bool is_makers = icd_matching(&inquiry->icds, module->library);
    bool may_work = icd && check_library(inquiry, icd) && (is_makers || check_mesa(inquiry));
    if (!icd && check_unlisted_library(inquiry))
        find_no_driver(inquiry);
    int before = inquiry->findings.count;
    path_list nodes = gpu_nodes(inquiry->arena, inquiry->gpu, is_makers);
    list_each (node, &nodes)
        check_node(inquiry, *node);
    if (may_work && inquiry->findings.count == before)
        find_no_device(inquiry, icd, is_makers);
}

static void diagnose(struct inquiry *inquiry)
{
    const struct gpu_module *module = inquiry->gpu->module;
    if (!inquiry->gpu->node) {
        find(inquiry, "kernel_driver",
             arena_printf(inquiry->arena, "sudo modprobe %s; sudo dmesg | grep -i %s", module->name,
                          module->name),
             "no kernel driver has set it up; its module or its firmware may be missing");
    } else if (module->mesa || module->library) {
        check_driver(inquiry);
    } else {
        find(inquiry, "no_opencl", NULL, "there is no OpenCL driver for this kind");
        inquiry->findings.items[inquiry->findings.count - 1].is_harmless = true;
    }
}

finding_list diagnose_gpus(struct arena *arena, const struct opencl_offer *offer)
{
    struct inquiry inquiry = {.arena = arena, .offer = offer, .icds = icds_find(arena)};
    gpu_list gpus = gpus_find(arena);
    list_each (gpu, &gpus) {
        inquiry.gpu = gpu;
        if (!is_offered(&inquiry))
            diagnose(&inquiry);
    }
    return inquiry.findings;
}
