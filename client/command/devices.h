// An entry of `opfuse devices --json`.
#pragma once

#include "base/arena.h"
#include "base/target.h"

#include <jansson.h>

json_t *device_json(struct arena *arena, const struct target *target, int index);
