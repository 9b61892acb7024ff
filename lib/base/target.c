#include "base/target.h"

#include "base/drivers.h"
#include "base/util.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static enum target_kind kind_of(const struct target *target)
{
    if (target->is_cpu)
        return TARGET_CPU;
    if (strcasestr(target->vendor, "nvidia"))
        return TARGET_NVIDIA;
    if (strcasestr(target->name, "mali") || strcasestr(target->name, "immortalis"))
        return TARGET_MALI;
    // Mesa calls most of them FD630 and the like.
    if (strcasestr(target->name, "adreno") || strcasestr(target->vendor, "qualcomm"))
        return TARGET_ADRENO;
    return strcasestr(target->vendor, "intel") ? TARGET_INTEL : TARGET_OTHER_GPU;
}

static int first_number(const char *text)
{
    long number = strtol(text + strcspn(text, "0123456789"), NULL, 10);
    return number < 10000 ? (int)number : 0;
}

int opencl_version_in(const char *text)
{
    const char *at = text + strcspn(text, "0123456789");
    return *at && at[1] == '.' && isdigit((unsigned char)at[2]) ? 10 * (*at - '0') + at[2] - '0'
                                                                : 0;
}

bool target_is_named_in_version(const struct target *target)
{
    return target->kind == TARGET_ADRENO && !strpbrk(target->name, "0123456789") &&
           strcasestr(target->version, "adreno");
}

static const char *model_name(const struct target *target)
{
    return target_is_named_in_version(target) ? strcasestr(target->version, "adreno")
                                              : target->name;
}

int target_model(const struct target *target)
{
    bool is_numbered = target->kind == TARGET_MALI || target->kind == TARGET_ADRENO;
    return is_numbered ? first_number(model_name(target)) : 0;
}

static bool is_among(int model, const int *models, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (models[i] == model)
            return true;
    return false;
}

static int mali_generation(const struct target *target)
{
    static const int bifrost[] = {31, 51, 52, 71, 72, 76};
    static const int valhall[] = {57, 68, 77, 78, 310, 510, 610, 615, 710, 715};
    int model = target_model(target);
    if (strcasestr(target->name, "mali-t"))
        return MALI_MIDGARD;
    if (is_among(model, bifrost, COUNT_OF(bifrost)))
        return MALI_BIFROST;
    if (is_among(model, valhall, COUNT_OF(valhall)))
        return MALI_VALHALL;
    // Numbering began again after the G925, with the G1.
    return model >= 620 || model == 1 ? MALI_FIFTH : 0;
}

struct mark {
    const char *text;
    int generation;
};

static int first_marked(const char *name, const struct mark *marks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasestr(name, marks[i].text))
            return marks[i].generation;
    return 0;
}

static int adreno_generation(const struct target *target)
{
    // Those of laptops and handhelds are named for their chips. The 702 is a small 6xx.
    static const struct mark marks[] = {{" X1-", 7}, {" X2-", 8}, {"FDA32", 7},
                                        {" 7c", 6},  {" 8c", 6},  {"702", 6}};
    int model = target_model(target);
    int marked = first_marked(model_name(target), marks, COUNT_OF(marks));
    return marked ? marked : model >= 300 && model < 1000 ? model / 100 : 0;
}

// "UHD Graphics" alone is any of three generations. Intel's driver then gives the version of the
// design, and Mesa adds the chip's code to the name, as in "(ADL-N)".
static int intel_generation(const struct target *target)
{
    static const struct mark marks[] = {
        {"(SKL", INTEL_GEN9},  {"(BXT", INTEL_GEN9},   {"(APL", INTEL_GEN9},  {"(KBL", INTEL_GEN9},
        {"(GLK", INTEL_GEN9},  {"(AML", INTEL_GEN9},   {"(CFL", INTEL_GEN9},  {"(WHL", INTEL_GEN9},
        {"(CML", INTEL_GEN9},  {"gen9", INTEL_GEN9},   {"(ICL", INTEL_GEN11}, {"(EHL", INTEL_GEN11},
        {"(JSL", INTEL_GEN11}, {"gen11", INTEL_GEN11}, {"(TGL", INTEL_XE},    {"(RKL", INTEL_XE},
        {"(ADL", INTEL_XE},    {"(RPL", INTEL_XE},     {"(DG", INTEL_XE},     {"(SG1", INTEL_XE},
        {"(ATS", INTEL_XE},    {"(MTL", INTEL_XE},     {"(ARL", INTEL_XE},    {"(LNL", INTEL_XE},
        {"(BMG", INTEL_XE},    {"(PTL", INTEL_XE},     {"(WCL", INTEL_XE},    {"gen12", INTEL_XE},
        {" xe", INTEL_XE},     {" arc", INTEL_XE},
    };
    if (target->intel_ip_version >= INTEL_GEN9)
        return (int)min64(target->intel_ip_version, INTEL_XE);
    int marked = first_marked(target->name, marks, COUNT_OF(marks));
    const char *graphics = strcasestr(target->name, "graphics");
    int model = graphics ? first_number(graphics) : 0;
    if (marked)
        return marked;
    if (model >= 500 && model < 800)
        return model < 700 ? INTEL_GEN9 : INTEL_XE;
    return strcasestr(target->name, "plus graphics") ? INTEL_GEN11 : 0;
}

static int generation_of(const struct target *target)
{
    switch (target->kind) {
    case TARGET_NVIDIA:
        return target->ptx_version / 10;
    case TARGET_MALI:
        return mali_generation(target);
    case TARGET_ADRENO:
        return adreno_generation(target);
    case TARGET_INTEL:
        return intel_generation(target);
    default:
        return 0;
    }
}

void target_classify(struct target *target)
{
    target->kind = kind_of(target);
    target->generation = generation_of(target);
    target->driver_kind = driver_kind_of(target);
    target->api_version = opencl_version_in(target->version);
}
