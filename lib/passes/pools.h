// Moves an average pool that shrinks the image before the 1x1 convolution that it follows, which
// then has fewer pixels to multiply.
#pragma once

#include "graph/ir.h"

void pool_before_products(struct graph *graph);
