#pragma once

#include "codegen/family.h"

// The root's weights, packed and shaped as the family `depthwise` holds them.
struct node *depthwise_weights(struct graph *graph, const struct problem *problem);
