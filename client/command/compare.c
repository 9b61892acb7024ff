#include "client/command/compare.h"

#include <math.h>

double relative_error(const struct array *result, const struct array *reference)
{
    if (!shape_equal(&result->shape, &reference->shape))
        return INFINITY;
    double difference = 0, norm = 0;
    bool exact = !dtype_is_float(result->dtype) && !dtype_is_float(reference->dtype);
    for (size_t index = 0, count = array_count(result); index < count; index++) {
        double got = array_get(result, index), wanted = array_get(reference, index);
        if (exact && got == wanted &&
            array_get_int(result, index) != array_get_int(reference, index))
            return INFINITY;
        if (isfinite(got) && isfinite(wanted)) {
            difference += (got - wanted) * (got - wanted);
            norm += wanted * wanted;
        } else if (got != wanted && !(isnan(got) && isnan(wanted))) {
            return INFINITY;
        }
    }
    return sqrt(norm > 0 ? difference / norm : difference);
}
