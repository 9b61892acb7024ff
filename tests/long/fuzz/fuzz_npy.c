// .npy files. What is read must survive being written and read again.
#include "read/npy.h"
#include "tests/long/fuzz/fuzz.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void check_round_trip(const struct array *array)
{
    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    npy_write(stream, array);
    fclose(stream);
    struct error error;
    struct array again;
    bool read = npy_parse(bytes, size, &again, &error);
    assert(read && again.dtype == array->dtype && shape_equal(&again.shape, &array->shape));
    assert(memcmp(again.bytes, array->bytes, array_size(array)) == 0);
    array_free(&again);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct error error;
    struct array array;
    if (!npy_parse(bytes, size, &array, &error))
        return 0;
    check_round_trip(&array);
    array_convert(&array, (enum dtype)(bytes[size - 1] % DTYPE_COUNT), &error);
    array_free(&array);
    return 0;
}
