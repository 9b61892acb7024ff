// How far a result may be from the right one.
#pragma once

#include "read/array.h"

#define F32_TOLERANCE 1e-4
#define F16_TOLERANCE 2e-2

// The norm of the difference over the norm of the reference. Shapes, NaNs and infinities must
// match. Against a reference of zeros, the error is absolute.
double relative_error(const struct array *result, const struct array *reference);
