// ONNX models and tensors, and all that is done to a document before it is lowered.
#include "read/onnx.h"
#include "tests/long/fuzz/fuzz.h"
#include "tests/long/fuzz/read_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct error error;
    struct array array;
    const struct source *file = as_file(bytes, size);
    struct model owner = new_model(file);
    if (onnx_read_tensor(&owner, file, &array, &error))
        array_free(&array);
    model_free(&owner);
    read_model(FORMAT_ONNX, file);
    return 0;
}
