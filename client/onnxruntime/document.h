// Writes some of ONNX Runtime's nodes as a graph document.
#pragma once

#include "client/onnxruntime/outline.h"

struct borders {
    struct edges inputs, outputs;
};

// Returns a memfd, or -1 with the error set. The document has the nodes and ports in these orders.
int document_write(const OrtGraph *graph, const struct vertices *members,
                   const struct borders *borders, struct error *error);
