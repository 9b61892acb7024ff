// ONNX models and tensors, and all that the client does to a document before it is sent.
#include "read/onnx.h"
#include "tests/long/fuzz/fuzz.h"
#include "tests/long/fuzz/send_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct error error;
    struct array array;
    if (onnx_parse_tensor(NULL, bytes, size, &array, &error))
        array_free(&array);
    send_model(FORMAT_ONNX, bytes, size);
    return 0;
}
