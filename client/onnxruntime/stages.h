// Divides the nodes that the daemon is to run into as few parts as can each run at one go.
#pragma once

#include "client/onnxruntime/outline.h"

// Sets each node's stage, and returns how many there are. It also leaves to ONNX Runtime the nodes
// that cannot lie at the border of a part.
int assign_stages(struct outline *outline);

// Whether this ONNX Runtime gives a part the values that only its subgraphs read.
bool passes_captures(void);
