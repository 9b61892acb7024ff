// The machine, the kernel's GPUs, and what OpenCL makes of them.
#include "base/drivers.h"
#include "base/util.h"
#include "board/diagnosis.h"
#include "board/mesa.h"
#include "client/command/daemon.h"
#include "client/command/devices.h"
#include "client/command/doctor/parts.h"
#include "client/command/doctor/steps.h"
#include "device/extensions.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

enum { MAX_FINDINGS = 32, EXTENSIONS_BYTES = 16384 };

// In shared memory.
struct survey {
    const char *selector, *only_library;
    struct target devices[MAX_DEVICES], chosen;
    int device_count, finding_count;
    char mesa_version[128], extensions[EXTENSIONS_BYTES];
    struct finding findings[MAX_FINDINGS];
};

static const char *os_name(struct arena *arena)
{
    static const char key[] = "PRETTY_NAME=";
    const char *name = "";
    FILE *file = fopen(sysroot_path(arena, "/etc/os-release"), "re");
    for (char line[256]; file && fgets(line, sizeof line, file);) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        const char *value = line + strlen(key) + (line[strlen(key)] == '"');
        name = arena_string(arena, value, strcspn(value, "\"\n"));
    }
    if (file)
        fclose(file);
    return name;
}

static json_t *system_json(struct exam *exam)
{
    struct utsname system = {0};
    uname(&system);
    return json_pack(
        "{so so so so}", "os", public_text(exam, os_name(exam->arena)), "kernel",
        public_text(exam, system.release), "machine", public_text(exam, system.machine), "board",
        public_text(exam, sysroot_line(exam->arena, "/sys/firmware/devicetree/base/model")));
}

static json_t *gpus_json(struct exam *exam)
{
    json_t *list = json_array();
    gpu_list gpus = gpus_find(exam->arena);
    list_each (gpu, &gpus)
        json_array_append_new(
            list, json_pack("{ss ss?}", "name", gpu_title(exam->arena, gpu), "node", gpu->node));
    return list;
}

static json_t *icds_json(struct exam *exam, const icd_list *icds)
{
    json_t *list = json_array();
    list_each (icd, icds)
        json_array_append_new(list,
                              json_pack("{so so}", "file", public_text(exam, path_name(icd->file)),
                                        "library", public_text(exam, icd->library)));
    return list;
}

static json_t *environment_json(struct exam *exam)
{
    static const char *const variables[] = {
        "OCL_ICD_VENDORS",  "OCL_ICD_FILENAMES",   "OPENCL_VENDOR_PATH", "RUSTICL_ENABLE",
        "RUSTICL_FEATURES", "RUSTICL_DEVICE_TYPE", "POCL_DEVICES",       "OPFUSE_DEVICE"};
    json_t *set = json_object();
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            json_object_set_new(set, variables[i], public_text(exam, value));
    }
    return set;
}

// Having no device is no failure of a driver's.
static bool list_devices(void *context, struct error *error)
{
    struct survey *survey = context;
    device_list(survey->devices, &survey->device_count, error);
    return true;
}

static bool try_one_driver(void *context, struct error *error)
{
    const struct survey *survey = context;
    struct target devices[MAX_DEVICES];
    setenv("OCL_ICD_VENDORS", survey->only_library, true);
    device_list(devices, &(int){0}, error);
    return true;
}

// The loader asks every driver, so one that fails takes the others with it.
static void blame_drivers(struct exam *exam, struct survey *survey, const icd_list *icds,
                          const struct error *failure)
{
    int before = exam->findings.count;
    list_each (icd, icds) {
        struct error error;
        survey->only_library = icd->library;
        if (icds->count > 1 && step_run(try_one_driver, survey, exam->brief_seconds, &error))
            continue;
        exam_find(exam, "driver", path_name(icd->library),
                  arena_printf(exam->arena, "when it was asked for its devices, %s",
                               (icds->count > 1 ? &error : failure)->message),
                  arena_printf(exam->arena, "upgrade it, or take away %s", icd->file));
    }
    if (exam->findings.count == before)
        exam_find(
            exam, "driver", "OpenCL",
            arena_printf(exam->arena, "when it was asked for its devices, %s", failure->message),
            NULL);
}

// Rusticl tells its version only through a device, and llvmpipe is one that it always has.
static bool ask_mesa(void *context, struct error *error)
{
    struct survey *survey = context;
    struct target devices[MAX_DEVICES];
    int count = 0;
    setenv("RUSTICL_ENABLE", "llvmpipe", true);
    device_list(devices, &count, error);
    for (int i = 0; i < count; i++)
        if (is_rusticl(&devices[i]))
            snprintf(survey->mesa_version, sizeof survey->mesa_version, "%s", devices[i].driver);
    return true;
}

static bool diagnose(void *context, struct error *error)
{
    (void)error;
    struct survey *survey = context;
    struct arena arena = {0};
    mesa_enable_gpus();
    finding_list findings =
        diagnose_gpus(&arena, &(struct opencl_offer){survey->devices, survey->device_count,
                                                     survey->mesa_version});
    list_each (finding, &findings)
        if (survey->finding_count < MAX_FINDINGS)
            survey->findings[survey->finding_count++] = *finding;
    arena_free(&arena);
    return true;
}

// A GPU does no harm by lying idle if another is in use, or if the user has chosen the device.
static void find_obstacles(struct exam *exam, struct survey *survey)
{
    struct error error;
    if (!step_run(diagnose, survey, exam->brief_seconds, &error))
        exam_find(exam, "driver", "a driver's library",
                  arena_printf(exam->arena, "when it was loaded, %s", error.message), NULL);
    for (int i = 0; i < survey->finding_count; i++) {
        survey->findings[i].is_harmless |= exam->has_gpu || survey->selector;
        list_push(exam->arena, &exam->findings, survey->findings[i]);
    }
}

static bool open_device(void *context, struct error *error)
{
    struct survey *survey = context;
    struct arena arena = {0};
    struct device *device = device_open(&(struct device_options){survey->selector, NULL}, error);
    if (!device)
        return false;
    survey->chosen = *device_target(device);
    snprintf(survey->extensions, sizeof survey->extensions, "%s",
             device_extensions(device, &arena));
    arena_free(&arena);
    device_close(device);
    return true;
}

static json_t *chosen_json(struct exam *exam, const struct survey *survey)
{
    const struct target *target = &survey->chosen;
    json_t *extensions = public_words(exam, survey->extensions);
    return json_pack("{so so so ss si si sI so}", "name", public_text(exam, target->name),
                     "version", public_text(exam, target->version), "driver",
                     public_text(exam, target->driver), "known_as", target_driver(target)->name,
                     "generation", target->generation, "max_group_size", target->max_group_size,
                     "max_buffer_bytes", (json_int_t)target->max_buffer_bytes, "extensions",
                     extensions);
}

static void note_lack_of_halves(struct exam *exam)
{
    const struct target *device = &exam->device;
    if (device->is_cpu || device->has_fp16 || !is_rusticl(device) ||
        mesa_release(device->driver) >= MESA_WITH_HALVES)
        return;
    exam_find(exam, "no_halves", device->name,
              "this Mesa offers no half arithmetic, so f16 saves only memory",
              "install Mesa 25.2 or later; Debian has one in its backports");
    exam->findings.items[exam->findings.count - 1].is_harmless = true;
}

static bool choose_device(struct exam *exam, struct survey *survey, struct error *error)
{
    if (!survey->device_count) {
        exam_find(exam, "no_opencl_device", "OpenCL", "it offers no device at all",
                  "sudo apt install pocl-opencl-icd    # to run on the CPU");
        return true;
    }
    exam->has_device = step_run(open_device, survey, exam->brief_seconds, error);
    if (!exam->has_device && error->code == ERROR_BAD_REQUEST)
        return false;
    if (!exam->has_device) {
        exam_find(exam, "driver", "opening the device", error->message, NULL);
        return true;
    }
    exam->device = survey->chosen;
    json_object_set_new(exam->report, "device", chosen_json(exam, survey));
    note_lack_of_halves(exam);
    return true;
}

static json_t *devices_json(struct exam *exam, const struct survey *survey)
{
    json_t *list = json_array();
    for (int i = 0; i < survey->device_count; i++)
        json_array_append_new(list, device_json(exam->arena, &survey->devices[i], i));
    return list;
}

bool examine_setup(struct exam *exam, struct error *error)
{
    struct survey *survey = shared_memory(sizeof *survey);
    icd_list icds = icds_find(exam->arena);
    json_t *report = exam->report;
    survey->selector = daemon_setting(exam->arguments, OPTION_DEVICE);
    json_object_set_new(report, "system", system_json(exam));
    json_object_set_new(report, "gpus", gpus_json(exam));
    json_object_set_new(report, "icds", icds_json(exam, &icds));
    json_object_set_new(report, "environment", environment_json(exam));
    bool is_listed = step_run(list_devices, survey, exam->brief_seconds, error);
    json_object_set_new(report, "devices", devices_json(exam, survey));
    if (!is_listed) {
        blame_drivers(exam, survey, &icds, error);
        return true;
    }
    for (int i = 0; i < survey->device_count; i++)
        exam->has_gpu |= is_usable_gpu(&survey->devices[i]);
    if (icd_matching(&icds, RUSTICL_LIBRARY) &&
        step_run(ask_mesa, survey, exam->brief_seconds, error) && *survey->mesa_version)
        json_object_set_new(report, "mesa", public_text(exam, survey->mesa_version));
    find_obstacles(exam, survey);
    return choose_device(exam, survey, error);
}
