// A run of a part: its tensors go through shared memory, and it outlasts a restart of the daemon.
#pragma once

#include "client/onnxruntime/part.h"

// Any thread may call it.
OrtStatus *part_run(struct part *part, OrtKernelContext *context);
