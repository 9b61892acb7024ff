// The attention operators that append to a cache of their own.
#pragma once

#include "ops/document.h"

// The axis along which an operator makes `present` by adding to the input `past`; or -1.
int cache_axis(const struct value *past, const struct value *present);
