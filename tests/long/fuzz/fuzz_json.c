// Graph files in JSON, in any encoding, and in msgpack.
#include "tests/long/fuzz/fuzz.h"
#include "tests/long/fuzz/send_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    send_model(FORMAT_JSON, bytes, size);
    send_model(FORMAT_MSGPACK, bytes, size);
    return 0;
}
