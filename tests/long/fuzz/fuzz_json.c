// Graph files in JSON, in any encoding, and in msgpack.
#include "tests/long/fuzz/fuzz.h"
#include "tests/long/fuzz/read_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct source *file = as_file(bytes, size);
    read_model(FORMAT_JSON, file);
    read_model(FORMAT_MSGPACK, file);
    return 0;
}
