// Finds the weights that a session's AddInitializer replaces. A provider is shown the model's own.
#pragma once

#include "client/onnxruntime/outline.h"

// Leaves to ONNX Runtime each node that reads such a weight, itself or in a subgraph.
void leave_overridden(struct outline *outline, const OrtSessionOptions *options);
