// The provider's options, as a session gives them.
#pragma once

#include "client/onnxruntime/ort.h"
#include "client/opfuse.h"

#include <limits.h>

struct settings {
    char socket[PATH_MAX]; // empty for the library's default
    opfuse_precision precision;
    opfuse_priority priority;
};

OrtStatus *settings_read(struct settings *settings, const OrtSessionOptions *options);
