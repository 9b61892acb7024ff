// Whatever reaches a driver or a daemon is a step in a process of its own, which may crash or hang.
#pragma once

#include "base/error.h"

#include <stddef.h>

// Zeroed memory, through which steps hand back their results. It lasts as long as the command.
void *shared_memory(size_t size);

typedef bool step_function(void *context, struct error *error);

// A crash is ERROR_DEVICE_LOST, and a hang ERROR_DEADLINE_EXCEEDED.
bool step_run(step_function *function, void *context, double seconds, struct error *error);
