// Watches what decides whether OpenCL offers a GPU: kernel drivers, nodes and OpenCL drivers.
#pragma once

#include "base/digest.h"
#include "board/gpus.h"

// Calls the handler soon after any of that may have changed. It costs nothing in between.
void setup_watch(void (*on_change)(void));
void setup_unwatch(void);

// Changes when the set-up does.
struct digest setup_digest(void);
// A GPU that has an OpenCL driver, but no node that this process may open, while no other has both.
// Otherwise NULL.
const struct gpu *setup_awaited_gpu(struct arena *arena);
