#include "read/npy.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char magic[6] = "\x93NUMPY";

static const struct element {
    const char *code;
    enum dtype dtype;
} elements[] = {
    {"f4", DTYPE_F32},  {"f2", DTYPE_F16}, {"f8", DTYPE_F64}, {"i1", DTYPE_I8},
    {"u1", DTYPE_U8},   {"i2", DTYPE_I16}, {"i4", DTYPE_I32}, {"i8", DTYPE_I64},
    {"b1", DTYPE_BOOL}, {"u2", DTYPE_U16}, {"u4", DTYPE_U32}, {"u8", DTYPE_I64},
};

struct header {
    const struct element *element;
    bool big_endian, fortran_order;
    struct shape shape;
};

static bool malformed(struct error *error, const char *part)
{
    return fail(error, ERROR_BAD_REQUEST,
                "the .npy header has no valid %s; save the array again with numpy.save", part);
}

// What follows `'key':` in the header, which is a Python dictionary; "" if the key is absent.
static const char *value_of(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_element(const char *text, struct header *header, struct error *error)
{
    if (*text == '[')
        return fail(error, ERROR_BAD_REQUEST, "it holds records; save an array of plain numbers");
    if (*text != '\'' && *text != '"')
        return malformed(error, "descr");
    header->big_endian = text[1] == '>';
    const char *code = text + 1 + strspn(text + 1, "<>|=");
    size_t length = strcspn(code, "'\"");
    for (size_t i = 0; i < COUNT_OF(elements); i++) {
        header->element = &elements[i];
        if (length == 2 && strncmp(code, elements[i].code, 2) == 0)
            return true;
    }
    return fail(error, ERROR_BAD_REQUEST,
                "its dtype '%.*s' is not a float, an integer or bool; convert it with astype",
                (int)min64((int64_t)length, 16), code);
}

static bool parse_shape(const char *text, struct shape *shape, struct error *error)
{
    if (*text++ != '(')
        return malformed(error, "shape");
    // Python 2 wrote an L after a long integer.
    while (*(text += strspn(text, " ,L")) != ')') {
        char *end;
        int64_t dim = strtoll(text, &end, 10);
        if (end == text)
            return malformed(error, "shape");
        if (shape->rank == MAX_DOCUMENT_RANK)
            return fail(error, ERROR_BAD_REQUEST, "it has over %d dimensions", MAX_DOCUMENT_RANK);
        shape->dims[shape->rank++] = dim;
        text = end;
    }
    return shape_count(shape) >= 0 || malformed(error, "shape");
}

static bool parse_header(const char *text, struct header *header, struct error *error)
{
    const char *order = value_of(text, "fortran_order");
    header->fortran_order = strncmp(order, "True", 4) == 0;
    if (!header->fortran_order && strncmp(order, "False", 5) != 0)
        return malformed(error, "fortran_order");
    return parse_element(value_of(text, "descr"), header, error) &&
           parse_shape(value_of(text, "shape"), &header->shape, error);
}

// Returns where the elements start, or 0.
static size_t read_header(const uint8_t *bytes, size_t size, struct header *header,
                          struct error *error)
{
    if (size < 12 || memcmp(bytes, magic, sizeof magic) != 0)
        return fail(error, ERROR_BAD_REQUEST, "this is not an .npy file; write it with numpy.save");
    if (bytes[6] < 1 || bytes[6] > 3)
        return fail(error, ERROR_BAD_REQUEST, ".npy version %d is unknown; 1 to 3 are read",
                    bytes[6]);
    size_t start = bytes[6] == 1 ? 10 : 12, length = 0;
    memcpy(&length, bytes + 8, start - 8);
    if (length > size - start)
        return malformed(error, "length");
    char *text = strndup((const char *)bytes + start, length);
    bool parsed =
        text ? parse_header(text, header, error) : fail(error, ERROR_INTERNAL, "out of memory");
    free(text);
    return parsed ? start + length : 0;
}

// The place in a column-major file of a row-major index.
static size_t fortran_index(const struct shape *shape, size_t index)
{
    size_t place = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        size_t dim = (size_t)shape->dims[axis];
        place = place * dim + index % dim;
        index /= dim;
    }
    return place;
}

static void copy_elements(const struct header *header, const uint8_t *from, struct array *array)
{
    size_t size = dtype_size(array->dtype), count = array_count(array);
    if (!header->fortran_order && !header->big_endian) {
        memcpy(array->bytes, from, count * size);
        return;
    }
    for (size_t index = 0; index < count; index++) {
        size_t place = header->fortran_order ? fortran_index(&array->shape, index) : index;
        uint8_t *to = (uint8_t *)array->bytes + index * size;
        for (size_t byte = 0; byte < size; byte++)
            to[byte] = from[place * size + (header->big_endian ? size - 1 - byte : byte)];
    }
}

static bool fits_signed(const struct array *array)
{
    for (size_t index = 0, count = array_count(array); index < count; index++)
        if (array_get_int(array, index) < 0)
            return false;
    return true;
}

// `head` is the start of a file of `size` bytes. Returns where the elements start, or 0.
static size_t find_elements(const void *head, size_t head_size, uint64_t size,
                            struct header *header, struct error *error)
{
    *header = (struct header){.element = elements};
    size_t start = read_header(head, head_size, header, error);
    if (!start)
        return 0;
    uint64_t wanted = (uint64_t)shape_count(&header->shape) * dtype_size(header->element->dtype);
    if (wanted != size - start)
        return fail(error, ERROR_BAD_REQUEST,
                    "its shape %s needs %" PRIu64 " bytes, but %" PRIu64 " follow the header; %s",
                    shape_text(&header->shape).string, wanted, size - start,
                    wanted > size - start ? "the file was cut short" : "save one array to a file");
    return start;
}

bool npy_locate(const struct source *file, struct array *array, int64_t *offset,
                struct error *error)
{
    char head[16384]; // NumPy itself loads no header of over 10,000 bytes
    size_t head_size = (size_t)min64(file->size, sizeof head);
    if (!file_refuse_stand_in(file, error) || !source_read(file, 0, head, head_size, error))
        return false;
    struct header header;
    size_t start = find_elements(head, head_size, (uint64_t)file->size, &header, error);
    if (!start)
        return false;
    *array = (struct array){header.element->dtype, header.shape, NULL};
    bool is_plain =
        !header.fortran_order && !header.big_endian && strcmp(header.element->code, "u8") != 0;
    *offset = is_plain ? (int64_t)start : -1;
    return true;
}

bool npy_parse(const void *bytes, size_t size, struct array *array, struct error *error)
{
    struct header header;
    size_t start = find_elements(bytes, size, size, &header, error);
    if (!start)
        return false;
    if (!array_alloc(array, header.element->dtype, &header.shape, error))
        return false;
    copy_elements(&header, (const uint8_t *)bytes + start, array);
    if (strcmp(header.element->code, "u8") != 0 || fits_signed(array))
        return true;
    array_free(array);
    return fail(error, ERROR_BAD_REQUEST, "it holds uint64 values too large for int64");
}

bool npy_read(const struct source *file, struct array *array, struct error *error)
{
    struct file_bytes whole;
    bool ok = file_read(file, &whole, error) && npy_parse(whole.bytes, whole.size, array, error);
    file_free(&whole);
    return ok;
}

static void write_header(FILE *file, const struct array *array)
{
    enum { PREFIX = 10, ALIGNMENT = 64 };
    const struct element *element = elements;
    while (element->dtype != array->dtype)
        element++;
    char text[512];
    int length = sprintf(text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                         dtype_size(array->dtype) == 1 ? '|' : '<', element->code);
    for (int axis = 0; axis < array->shape.rank; axis++)
        length += sprintf(text + length, "%" PRId64 ", ", array->shape.dims[axis]);
    length += sprintf(text + length, ")}");
    int padded = (int)round_up(PREFIX + length + 1, ALIGNMENT) - PREFIX;
    fwrite(magic, 1, sizeof magic, file);
    fprintf(file, "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
}

void npy_write(FILE *file, const struct array *array)
{
    write_header(file, array);
    fwrite(array->bytes, 1, array_size(array), file);
}
