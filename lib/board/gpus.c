#include "board/gpus.h"

#include "base/util.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define INTELS_OWN .library = "libigdrcl*", .install = "sudo apt install intel-opencl-icd"
#define QUALCOMMS_OWN                                                                              \
    .library = "libOpenCL_adreno*", .companion = "/dev/{dma_heap/{qcom\\,,}system,ion}",           \
    .install = "install Qualcomm's driver: on Ubuntu, qcom-adreno-cl1"

// Mesa knows a GPU by its kernel driver's name, and only later releases by the other one too.
const struct gpu_module gpu_modules[] = {
    {"panfrost", "Arm", TARGET_MALI, .mesa = "panfrost", .least_mesa = 2203},
    {"panthor", "Arm", TARGET_MALI, .mesa = "panfrost,panthor", .least_mesa = 2401},
    {"mali", "Arm", TARGET_MALI, .library = "lib[mM]ali*",
     .install = "install the libmali package for this GPU, from the board's vendor"},
    {"lima", "Arm", TARGET_MALI, .mesa = NULL},
    // Its node usually belongs to the display controller.
    {"msm", "Qualcomm", TARGET_ADRENO, "@(msm|msm_dpu|msm_mdp|mdp4|adreno)", "freedreno,msm", 2403,
     QUALCOMMS_OWN},
    {"kgsl", "Qualcomm", TARGET_ADRENO, QUALCOMMS_OWN},
    {"i915", "Intel", TARGET_INTEL, .mesa = "iris", .least_mesa = 2203, INTELS_OWN},
    {"xe", "Intel", TARGET_INTEL, .mesa = "iris", .least_mesa = 2401, INTELS_OWN},
    {"amdgpu", "AMD", TARGET_OTHER_GPU, .mesa = "radeonsi", .least_mesa = 2301,
     .library = "libamdocl*"},
    {"nvidia", "NVIDIA", TARGET_NVIDIA, .library = "libnvidia-opencl*",
     .install = "sudo apt install nvidia-opencl-icd"},
    {"nouveau", "NVIDIA", TARGET_NVIDIA, .mesa = "nouveau", .least_mesa = 2203},
    {"v3d", "Broadcom", TARGET_OTHER_GPU, .mesa = "v3d", .least_mesa = 2402},
    {"asahi", "Apple", TARGET_OTHER_GPU, .mesa = "asahi", .least_mesa = 2402},
    {"etnaviv", "Vivante", TARGET_OTHER_GPU, .mesa = NULL},
    {0},
};

// Drivers that have no render node, or do not compute through it.
static const struct {
    const char *module, *sign, *node;
} own_nodes[] = {
    {"mali", "/sys/class/misc/mali0", "/dev/mali0"},
    {"kgsl", "/sys/class/kgsl/kgsl-3d0", "/dev/kgsl-3d0"},
    {"nvidia", "/sys/bus/pci/drivers/nvidia/*:*", "/dev/nvidiactl"},
};

// How a GPU appears on its bus before any driver has taken it.
static const struct {
    const char *modalias, *module;
} hardware[] = {
    {"of:*Carm,mali-valhall-csf*", "panthor"},
    {"of:*Carm,mali-@(t[0-9]|midgard|bifrost|valhall)*", "panfrost"},
    {"of:*Cqcom,adreno?(C*)", "msm"},
    {"of:*Cqcom,kgsl-3d0*", "kgsl"},
    {"of:*Cbrcm,27[0-9][0-9]-v3d*", "v3d"},
    {"pci:v00008086*bc03*", "i915"},
    {"pci:v00001002*bc03*", "amdgpu"},
    {"pci:v000010DE*bc03*", "nvidia"},
};

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static const struct gpu_module *module_named(const char *name)
{
    for (const struct gpu_module *module = gpu_modules; module->name; module++)
        if (matches(module->bound_as ? module->bound_as : module->name, name))
            return module;
    return NULL;
}

// "" for none.
static const char *driver_of(struct arena *arena, const char *device)
{
    char link[PATH_MAX];
    const char *path = sysroot_path(arena, arena_printf(arena, "%s/driver", device));
    ssize_t length = readlink(path, link, sizeof link);
    return length > 0 ? path_name(arena_string(arena, link, (size_t)length)) : "";
}

static bool has_maker(const gpu_list *gpus, int count, const struct gpu_module *module)
{
    for (int i = 0; i < count; i++)
        if (strcmp(gpus->items[i].module->maker, module->maker) == 0)
            return true;
    return false;
}

// Beside a driver with a node of its own, that maker's render node is only the display's.
static void add_render_nodes(struct arena *arena, gpu_list *gpus)
{
    int with_own_nodes = gpus->count;
    path_list entries = sysroot_glob(arena, "/sys/class/drm/renderD*");
    list_each (entry, &entries) {
        const struct gpu_module *module =
            module_named(driver_of(arena, arena_printf(arena, "%s/device", *entry)));
        if (module && !has_maker(gpus, with_own_nodes, module))
            list_push(arena, gpus,
                      (struct gpu){module, arena_printf(arena, "/dev/dri/%s", path_name(*entry))});
    }
}

// One that a foreign driver holds, as for a virtual machine, is not ours to use.
static void add_if_waiting(struct arena *arena, gpu_list *gpus, const char *device)
{
    const char *modalias = sysroot_line(arena, arena_printf(arena, "%s/modalias", device));
    for (size_t i = 0; i < COUNT_OF(hardware); i++) {
        if (!matches(hardware[i].modalias, modalias))
            continue;
        const struct gpu_module *module = module_named(hardware[i].module);
        const char *driver = driver_of(arena, device);
        if ((!*driver || module_named(driver)) && !has_maker(gpus, gpus->count, module))
            list_push(arena, gpus, (struct gpu){module, NULL});
        return;
    }
}

gpu_list gpus_find(struct arena *arena)
{
    gpu_list gpus = {0};
    for (size_t i = 0; i < COUNT_OF(own_nodes); i++)
        if (sysroot_glob(arena, own_nodes[i].sign).count)
            list_push(arena, &gpus,
                      (struct gpu){module_named(own_nodes[i].module), own_nodes[i].node});
    add_render_nodes(arena, &gpus);
    path_list devices = sysroot_glob(arena, "/sys/bus/{platform,pci}/devices/*");
    list_each (device, &devices)
        add_if_waiting(arena, &gpus, *device);
    return gpus;
}

const char *gpu_title(struct arena *arena, const struct gpu *gpu)
{
    return gpu->node ? arena_printf(arena, "%s GPU (%s)", gpu->module->maker, gpu->module->name)
                     : arena_printf(arena, "%s GPU", gpu->module->maker);
}

path_list gpu_nodes(struct arena *arena, const struct gpu *gpu, bool by_maker)
{
    path_list nodes = {0};
    if (!gpu->node)
        return nodes;
    list_push(arena, &nodes, gpu->node);
    if (strcmp(gpu->module->name, "nvidia") == 0)
        list_push(arena, &nodes, "/dev/nvidia-uvm");
    if (by_maker && gpu->module->companion) {
        path_list companions = sysroot_glob(arena, gpu->module->companion);
        list_each (node, &companions)
            list_push(arena, &nodes, *node);
    }
    return nodes;
}

int node_needs(const char *node)
{
    return matches("/dev/@(dma_heap/*|ion)", node) ? R_OK : R_OK | W_OK;
}

// A cgroup's rules for devices count too, and give EPERM.
int node_refusal(struct arena *arena, const char *node)
{
    return access(sysroot_path(arena, node), node_needs(node)) == 0 ? 0 : errno;
}
