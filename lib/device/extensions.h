// For people: the compiler needs only what is in a target.
#pragma once

#include "base/arena.h"
#include "device/device.h"

// Their names, between spaces.
const char *device_extensions(const struct device *device, struct arena *arena);
