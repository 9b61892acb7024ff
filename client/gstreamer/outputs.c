#include "client/gstreamer/outputs.h"

static void clear_output(void *output)
{
    g_bytes_unref(((struct output *)output)->bytes);
}

GArray *outputs_take(const opfuse_graph *graph, opfuse_tensor *const *tensors)
{
    GArray *outputs = g_array_new(FALSE, FALSE, sizeof(struct output));
    g_array_set_clear_func(outputs, clear_output);
    for (size_t i = 0; opfuse_output(graph, i); i++) {
        struct output output = {.name = opfuse_output(graph, i)->name, .count = 1};
        dtype_from_onnx(opfuse_output(graph, i)->dtype, &output.dtype);
        output.dims = opfuse_tensor_dims(tensors[i], &output.rank);
        for (size_t axis = 0; axis < output.rank; axis++)
            output.count *= (size_t)output.dims[axis];
        output.bytes =
            g_bytes_new(opfuse_tensor_data(tensors[i]), output.count * dtype_size(output.dtype));
        g_array_append_val(outputs, output);
    }
    return outputs;
}

static float element(const void *data, enum dtype dtype, size_t at)
{
    switch (dtype) {
    case DTYPE_F16:
        return half_to_float(((const uint16_t *)data)[at]);
    case DTYPE_F64:
        return (float)((const double *)data)[at];
    case DTYPE_I64:
        return (float)((const int64_t *)data)[at];
    case DTYPE_I32:
        return (float)((const int32_t *)data)[at];
    case DTYPE_U32:
        return (float)((const uint32_t *)data)[at];
    case DTYPE_I16:
        return ((const int16_t *)data)[at];
    case DTYPE_U16:
        return ((const uint16_t *)data)[at];
    case DTYPE_I8:
        return ((const int8_t *)data)[at];
    default:
        return ((const uint8_t *)data)[at];
    }
}

GBytes *output_floats(const struct output *output)
{
    if (output->dtype == DTYPE_F32)
        return g_bytes_ref(output->bytes);
    const void *data = g_bytes_get_data(output->bytes, NULL);
    float *floats = g_new(float, output->count);
    for (size_t i = 0; i < output->count; i++)
        floats[i] = element(data, output->dtype, i);
    return g_bytes_new_take(floats, output->count * sizeof *floats);
}
