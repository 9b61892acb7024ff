#include "board/mesa.h"

#include "base/text.h"
#include "board/icds.h"

#include <stdlib.h>
#include <string.h>

static bool has_makers_driver(struct arena *arena, const icd_list *icds)
{
    gpu_list gpus = gpus_find(arena);
    list_each (gpu, &gpus)
        if (gpu->node && icd_matching(icds, gpu->module->library))
            return true;
    return false;
}

// Whether a list between commas has the name, perhaps with the numbers of devices after it.
static bool has_name(const char *list, const char *name, size_t length)
{
    for (const char *at = list; *at; at += strcspn(at, ","), at += *at == ',')
        if (strcspn(at, ",:") == length && strncmp(at, name, length) == 0)
            return true;
    return false;
}

static bool has_any(const char *list, const char *names)
{
    for (const char *at = names; *at; at += strcspn(at, ","), at += *at == ',')
        if (has_name(list, at, strcspn(at, ",")))
            return true;
    return false;
}

void mesa_enable_gpus(void)
{
    if (getenv("RUSTICL_ENABLE"))
        return;
    struct arena arena = {0};
    icd_list icds = icds_find(&arena);
    if (icd_matching(&icds, RUSTICL_LIBRARY) && !has_makers_driver(&arena, &icds)) {
        struct text names = {.arena = &arena};
        for (const struct gpu_module *module = gpu_modules; module->name; module++)
            if (module->mesa)
                text_printf(&names, "%s%s", names.length ? "," : "", module->mesa);
        setenv("RUSTICL_ENABLE", text_string(&names), false);
    }
    arena_free(&arena);
}

bool mesa_is_enabled(const struct gpu_module *module)
{
    const char *enabled = getenv("RUSTICL_ENABLE");
    return enabled && has_any(enabled, module->mesa);
}

bool is_rusticl(const struct target *target)
{
    return strcasestr(target->platform, "rusticl");
}

int mesa_release(const char *version)
{
    char *end;
    long year = strtol(version, &end, 10);
    long number = *end == '.' ? strtol(end + 1, NULL, 10) : -1;
    return year > 0 && year < 100 && number >= 0 && number < 100 ? (int)(100 * year + number) : 0;
}

bool module_suits(const struct gpu_module *module, const struct target *target)
{
    bool is_amd = strcmp(module->maker, "AMD") == 0 && strcasestr(target->vendor, "Advanced Micro");
    return target->kind == module->kind && (target->kind != TARGET_OTHER_GPU || is_amd ||
                                            strcasestr(target->vendor, module->maker));
}

// A maker's first module is its oldest.
bool mesa_is_too_old(const struct target *target)
{
    int release = is_rusticl(target) ? mesa_release(target->driver) : 0;
    for (const struct gpu_module *module = gpu_modules; release && module->name; module++)
        if (module->mesa && module_suits(module, target))
            return release < module->least_mesa;
    return false;
}
