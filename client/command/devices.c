// opfuse devices
#include "client/command/devices.h"

#include "client/command/commands.h"
#include "client/command/terminal.h"
#include "device/device.h"

#include <string.h>

static const char *kind_name(const struct target *target)
{
    static const char *const names[] = {
        [TARGET_CPU] = "cpu",       [TARGET_NVIDIA] = "nvidia", [TARGET_MALI] = "mali",
        [TARGET_ADRENO] = "adreno", [TARGET_INTEL] = "intel",   [TARGET_OTHER_GPU] = "gpu"};
    return names[target->kind];
}

json_t *device_json(struct arena *arena, const struct target *target, int index)
{
    return json_pack("{si ss ss ss ss ss si sI sI sb sb sb}", "index", index, "name",
                     printable(arena, target->name), "vendor", printable(arena, target->vendor),
                     "platform", printable(arena, target->platform), "driver",
                     printable(arena, target->driver), "kind", kind_name(target), "compute_units",
                     target->compute_units, "global_bytes", (json_int_t)target->global_bytes,
                     "local_bytes", (json_int_t)target->local_bytes, "shares_host_memory",
                     target->shares_host_memory, "fp16", target->has_fp16, "images",
                     target->has_images);
}

static void print_device(struct arena *arena, const struct target *target, int index)
{
    printf("%d  %s%s%s\n", index, style(stdout, STYLE_BOLD), printable(arena, target->name),
           style(stdout, STYLE_PLAIN));
    printf("   %s, driver %s\n", printable(arena, target->platform),
           printable(arena, target->driver));
    printf("   %s: %d compute units, %s%s%s\n", kind_name(target), target->compute_units,
           bytes_text(arena, target->global_bytes),
           target->shares_host_memory ? " shared with the host" : "",
           target->has_fp16 ? ", half arithmetic" : "");
}

static void print_targets(void)
{
    enum { WIDTH = 80 };
    printf("\nTargets for `opfuse explain --target`:");
    int column = WIDTH;
    for (int i = 0; target_preset_name(i); i++) {
        if (column + (int)strlen(target_preset_name(i)) >= WIDTH)
            column = printf("\n  ");
        column += printf(" %s", target_preset_name(i));
    }
    putchar('\n');
}

bool command_devices(const struct arguments *arguments, struct error *error)
{
    struct target targets[MAX_DEVICES];
    int count = 0;
    bool found = device_list(targets, &count, error);
    if (found && option_text(arguments, OPTION_JSON)) {
        json_t *list = json_array();
        for (int i = 0; i < count; i++)
            json_array_append_new(list, device_json(arguments->arena, &targets[i], i));
        print_json(list);
    } else if (found) {
        for (int i = 0; i < count; i++)
            print_device(arguments->arena, &targets[i], i);
        print_targets();
    } else {
        error->code = ERROR_INTERNAL;
    }
    return found;
}
