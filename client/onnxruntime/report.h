// Tells a session's log what the provider took and left, and why.
#pragma once

#include "client/onnxruntime/outline.h"
#include "client/opfuse.h"

// `nested` counts the nodes that were taken in subgraphs, which come before their model.
void report_choice(const OrtLogger *logger, const struct outline *outline,
                   const opfuse_client *client, size_t *nested);
