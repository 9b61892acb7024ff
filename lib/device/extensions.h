// What a driver offers beyond a target, which has all that the compiler needs.
#pragma once

#include "base/arena.h"
#include "device/device.h"

// Their names, between spaces.
const char *device_extensions(const struct device *device, struct arena *arena);
