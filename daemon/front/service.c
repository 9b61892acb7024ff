#include "daemon/front/service.h"

#include "base/selector.h"

#include <stdio.h>

struct service service;

void service_put_config(struct message *message)
{
    struct config config = service.config;
    if (service.keeps_cpu)
        snprintf(config.device, sizeof config.device, SELECT_CPU_IF_ANY);
    put_binary(message, "config", &config, sizeof config);
}
