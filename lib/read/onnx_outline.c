#include "read/onnx_outline.h"

#include "proto/subgraph.h"
#include "read/outline.h"

#include <stdlib.h>

enum { FIELD_SUBGRAPH = 6, LENGTH_BYTES = 5 };

struct field {
    uint32_t number;
    bool has_length;
    int64_t start, tag_end, payload, end;
};

static bool read_varint(const uint8_t **at, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

// The field that starts at `at`, of a message that ends at `end`.
static bool read_field(struct outline *outline, int64_t at, int64_t end, struct field *field)
{
    const uint8_t *start = outline_peek(outline, at), *next = start;
    uint64_t tag, size = 0;
    if (!start || !read_varint(&next, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    int wire_type = tag & 7;
    *field = (struct field){(uint32_t)(tag >> 3), wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
                            at, .tag_end = at + (next - start)};
    if (wire_type == PROTOBUF_C_WIRE_TYPE_32BIT || wire_type == PROTOBUF_C_WIRE_TYPE_64BIT)
        size = wire_type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
    else if (!(field->has_length ? read_varint(&next, &size)
                                 : wire_type == PROTOBUF_C_WIRE_TYPE_VARINT &&
                                       read_varint(&next, &(uint64_t){0})))
        return false;
    field->payload = at + (next - start);
    if (field->payload > end || size > (uint64_t)(end - field->payload))
        return false;
    field->end = field->payload + (int64_t)size;
    return true;
}

// A varint may be padded, so a length can be written after what it counts.
static void write_length(uint8_t *place, size_t length)
{
    for (int i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        place[i] = (uint8_t)((length & 127) | (i < LENGTH_BYTES - 1 ? 128 : 0));
}

static bool append_extent(struct outline *outline, const struct field *field)
{
    Onnx__Extent extent = ONNX__EXTENT__INIT;
    extent.has_field = extent.has_offset = extent.has_size = true;
    extent.field = field->number;
    extent.offset = field->payload;
    extent.size = field->end - field->payload;
    Onnx__Tensor tensor = ONNX__TENSOR__INIT;
    tensor.left_out = &extent;
    uint8_t bytes[64];
    return outline_append(outline, bytes, onnx__tensor__pack(&tensor, bytes));
}

static bool holds_elements(const ProtobufCMessageDescriptor *type, const struct field *field)
{
    return type == &onnx__tensor__descriptor &&
           (field->number == FIELD_RAW_DATA || field->number == FIELD_FLOAT_DATA ||
            field->number == FIELD_DOUBLE_DATA);
}

static bool is_list(const ProtobufCMessageDescriptor *type, const struct field *field)
{
    return type == &onnx__tensor__descriptor &&
           (field->number == FIELD_INT32_DATA || field->number == FIELD_INT64_DATA);
}

static bool walk_message(struct outline *outline, const ProtobufCMessageDescriptor *type,
                         int64_t start, int64_t end, int depth);

static bool walk_nested(struct outline *outline, const ProtobufCMessageDescriptor *type,
                        const struct field *field, int depth)
{
    if (!check_subgraph_depth(depth, outline->error) ||
        !outline_copy(outline, field->start, field->tag_end - field->start) ||
        !outline_append(outline, (uint8_t[LENGTH_BYTES]){0}, LENGTH_BYTES))
        return false;
    size_t first = outline->size;
    if (!walk_message(outline, type, field->payload, field->end, depth))
        return false;
    write_length(outline->bytes + first - LENGTH_BYTES, outline->size - first);
    return true;
}

// Only a large field is looked into, since only that can hold a large tensor, or nest deeply enough
// to overflow the parser's stack.
static bool walk_field(struct outline *outline, const ProtobufCMessageDescriptor *type,
                       const struct field *field, int depth)
{
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(type, field->number);
    if (!known)
        return true;
    if (field->end - field->payload >= LARGE_PAYLOAD) {
        if (holds_elements(type, field) || (outline->skips_lists && is_list(type, field)))
            return append_extent(outline, field);
        bool is_graph = type == &onnx__attribute__descriptor && field->number == FIELD_SUBGRAPH;
        // A sparse tensor is made dense as it is read.
        if (known->type == PROTOBUF_C_TYPE_MESSAGE &&
            known->descriptor != &onnx__sparse_tensor__descriptor)
            return walk_nested(outline, known->descriptor, field, depth + is_graph);
    }
    return outline_copy(outline, field->start, field->end - field->start);
}

static bool walk_message(struct outline *outline, const ProtobufCMessageDescriptor *type,
                         int64_t start, int64_t end, int depth)
{
    size_t first = outline->size;
    int pieces = 0;
    struct field field;
    for (int64_t at = start; at < end; at = field.end) {
        if (!read_field(outline, at, end, &field))
            return false;
        // Elements that come in several pieces are no one range of the file.
        if (holds_elements(type, &field) && field.end > field.payload && ++pieces > 1) {
            outline->size = first;
            return outline_copy(outline, start, end - start);
        }
        if (!walk_field(outline, type, &field, depth))
            return false;
    }
    return true;
}

// A message that is repeated where one is expected gets merged, at a quadratic cost in memory.
struct budget {
    struct tree *tree;
    uint64_t left;
};

static void *allocate(void *context, size_t size)
{
    struct budget *budget = context;
    if (size > budget->left)
        return NULL;
    budget->left -= size;
    return tree_alloc(budget->tree, size, 1);
}

static void keep(void *context, void *bytes)
{
    (void)context;
    (void)bytes;
}

void *onnx_unpack(struct model *model, const ProtobufCMessageDescriptor *type, struct error *error)
{
    struct outline outline = {
        .file = model->files.items[0], .error = error, .skips_lists = model->skips_lists};
    void *message = NULL;
    if (walk_message(&outline, type, 0, outline.file->size, 0)) {
        struct budget budget = {&model->tree, (uint64_t)outline.size * 4 + (256 << 20)};
        ProtobufCAllocator allocator = {allocate, keep, &budget};
        message = protobuf_c_message_unpack(type, &allocator, outline.size, outline.bytes);
    }
    free(outline.bytes);
    return message;
}
