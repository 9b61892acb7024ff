// Packs codes into words, and back. Hosts are little-endian, so only bytes matter.
#include "graph/codes.h"
#include "graph/host/primitives.h"

static int64_t bytes_of(const struct array *array)
{
    return shape_count(&array->shape) * (int64_t)dtype_size(array->dtype);
}

static uint8_t flipped_bits(struct fields fields)
{
    return !fields.flips ? 0 : fields.bits == 8 ? 0x80 : 0x88;
}

static void copy_bytes(uint8_t *restrict to, const uint8_t *restrict from, int64_t count,
                       uint8_t flip)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i] ^ flip;
}

static void join_nibbles(uint8_t *restrict to, const uint8_t *restrict from, int64_t count,
                         uint8_t flip)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = (uint8_t)((from[2 * i] & 15) | from[2 * i + 1] << 4) ^ flip;
}

static void split_nibbles(uint8_t *restrict to, const uint8_t *restrict from, int64_t count,
                          uint8_t flip, uint8_t sign)
{
    for (int64_t i = 0; i < count; i++) {
        uint8_t pair = from[i] ^ flip;
        to[2 * i] = (uint8_t)(((pair & 15) ^ sign) - sign);
        to[2 * i + 1] = (uint8_t)((pair >> 4 ^ sign) - sign);
    }
}

struct array host_fields(const struct node *node, const struct array *inputs)
{
    struct array source = array_dense(inputs, inputs->dtype);
    struct array result = array_new(node->dtype, node_shape(node));
    uint8_t *to = (uint8_t *)result.data, flip = flipped_bits(node->fields);
    const uint8_t *from = (const uint8_t *)source.data;
    if (node->fields.bits == 8)
        copy_bytes(to, from, bytes_of(&result), flip);
    else if (node->primitive == PRIM_PACK)
        join_nibbles(to, from, bytes_of(&result), flip);
    else
        split_nibbles(to, from, bytes_of(&source), flip, node->dtype == DTYPE_I8 ? 8 : 0);
    array_release(&source);
    return result;
}
