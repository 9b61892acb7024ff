// The provider of one session.
#pragma once

#include "client/onnxruntime/settings.h"

OrtStatus *provider_new(const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **made);
void provider_free(OrtEp *base);
