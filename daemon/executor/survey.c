#include "daemon/executor/survey.h"

#include "board/diagnosis.h"
#include "daemon/role.h"
#include "device/device.h"

#include <stdlib.h>

static void look_for_gpu(const struct config *config, struct arena *arena, struct message *answer)
{
    struct target devices[MAX_DEVICES];
    struct opencl_offer offer = {devices, 0, ""};
    struct error error;
    struct device *device =
        device_open(&(struct device_options){.folder = config->cache_folder}, &error);
    device_list(devices, &offer.count, &(struct error){0});
    finding_list findings = diagnose_gpus(arena, &offer);
    for (int i = 0; !device && i < offer.count; i++)
        if (is_usable_gpu(&devices[i]))
            list_push(arena, &findings,
                      finding_of("driver", devices[i].name, error.message, "opfuse doctor"));
    if (device && !device_target(device)->is_cpu)
        put_string(answer, "gpu", device_target(device)->name);
    list_each (finding, &findings) {
        if (finding->is_harmless)
            continue;
        put_binary(answer, "finding", finding, sizeof *finding);
        break;
    }
    device_close(device);
}

int survey_main(void)
{
    static struct config config;
    struct from_front front;
    struct arena arena = {0};
    struct message answer = {0};
    role_start(ROLE_SURVEY, &front, &config);
    op_start(&answer, "surveyed");
    look_for_gpu(&config, &arena, &answer);
    role_send(&answer, NULL, 0);
    message_free(&answer);
    arena_free(&arena);
    return EXIT_SUCCESS;
}
