#include "ops/table/table.h"

#include "base/util.h"

#include <string.h>

static const struct onnx_operator *const sections[] = {
    pointwise_operators,    windows_operators,    products_operators, recurrent_operators,
    transformers_operators, reductions_operators, maps_operators,     images_operators,
    signals_operators,      selection_operators,  random_operators,   control_operators,
    constants_operators,    quantized_operators};

const struct onnx_operator *operator_at(int place)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        for (const struct onnx_operator *row = sections[i]; row->name; row++)
            if (place-- == 0)
                return row;
    return NULL;
}

const struct onnx_operator *find_operator(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        for (const struct onnx_operator *row = sections[i]; row->name; row++)
            if (strcmp(row->name, name) == 0)
                return row;
    return NULL;
}
