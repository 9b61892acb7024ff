// Reads a constant, or a tensor-valued attribute.
#pragma once

#include "ops/lower.h"

// A weight that holds the tensor, or NULL with graph->error set.
struct node *read_tensor(struct graph *graph, const struct lower_request *request,
                         const msgpack_object *map);

bool check_tensor_bytes(const struct lower_request *request, enum dtype dtype,
                        const struct extents *shape, struct error *error);
// Checks the rank too, for a tensor that the document names.
bool check_tensor_limits(const struct lower_request *request, enum dtype dtype,
                         const struct extents *shape, struct error *error);
