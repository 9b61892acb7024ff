// An ONNX graph's nodes and initializers, with those of its subgraphs.
#pragma once

#include "read/onnx_tensor.h"

// Adds "constants" and "nodes" to the model's document. A subgraph's initializers and large
// Constant nodes join the constants, under another name if theirs is not the only one in the model.
bool onnx_add_graph(struct model *model, const Onnx__Graph *graph, struct error *error);

// Its keys are those of the initializers and Constant nodes.
struct table onnx_constant_names(struct arena *arena, const Onnx__Graph *graph);
