// Copies between strided arrays: the transposes and conversions that pack weights.
#include "base/util.h"
#include "graph/host/array.h"
#include "graph/host/lanes.h"
#include "graph/scalar.h"

#include <stdlib.h>
#include <string.h>

enum { TO, FROM };

// Two axes of a copy. Steps are in bytes.
struct plane {
    char *to;
    const char *from;
    int64_t rows, columns;
    int64_t to_row, to_column, from_row, from_column;
};

static inline void copy_sized(struct plane plane, size_t size)
{
    for (int64_t row = 0; row < plane.rows; row++) {
        char *to = plane.to + row * plane.to_row;
        const char *from = plane.from + row * plane.from_row;
        for (int64_t column = 0; column < plane.columns; column++)
            memcpy(to + column * plane.to_column, from + column * plane.from_column, size);
    }
}

// With a constant size, each memcpy is one move.
static void copy_elements(const struct plane *plane, int64_t size)
{
    switch (size) {
    case 1:
        copy_sized(*plane, 1);
        break;
    case 2:
        copy_sized(*plane, 2);
        break;
    case 4:
        copy_sized(*plane, 4);
        break;
    case 8:
        copy_sized(*plane, 8);
        break;
    case 16:
        copy_sized(*plane, 16);
        break;
    default:
        copy_sized(*plane, (size_t)size);
    }
}

static struct plane part_of(struct plane plane, int64_t row, int64_t column, int64_t rows,
                            int64_t columns)
{
    plane.to += row * plane.to_row + column * plane.to_column;
    plane.from += row * plane.from_row + column * plane.from_column;
    plane.rows = min64(rows, plane.rows - row);
    plane.columns = min64(columns, plane.columns - column);
    return plane;
}

static inline void transpose_4x4(char *to, int64_t to_row, const char *from, int64_t from_column)
{
    int4 a = *(const int4 *)from, b = *(const int4 *)(from + from_column);
    int4 c = *(const int4 *)(from + 2 * from_column), d = *(const int4 *)(from + 3 * from_column);
    int4 ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    int4 ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    int4 cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
    int4 cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    *(int4 *)to = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
    *(int4 *)(to + to_row) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
    *(int4 *)(to + 2 * to_row) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
    *(int4 *)(to + 3 * to_row) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

static void copy_tile(struct plane tile, int64_t size)
{
    if (size != 4 || tile.from_row != 4 || tile.to_column != 4 || tile.rows < 4 ||
        tile.columns < 4) {
        copy_elements(&tile, size);
        return;
    }
    // A last block overlaps the one before it, which costs less than a scalar tail.
    for (int64_t j = 0; j < tile.columns; j += 4) {
        int64_t column = min64(j, tile.columns - 4);
        for (int64_t i = 0; i < tile.rows; i += 4) {
            int64_t row = min64(i, tile.rows - 4);
            transpose_4x4(tile.to + row * tile.to_row + column * 4, tile.to_row,
                          tile.from + row * 4 + column * tile.from_column, tile.from_column);
        }
    }
}

static void copy_plane(const struct plane *plane, int64_t size)
{
    // A tile's lines stay in the first-level cache while both sides use them up.
    enum { TILE_ROWS = 16, TILE_COLUMNS = 64 };
    if (plane->to_column == size && plane->from_column == size) {
        struct plane whole_rows = part_of(*plane, 0, 0, plane->rows, 1);
        copy_elements(&whole_rows, size * plane->columns);
        return;
    }
    for (int64_t column = 0; column < plane->columns; column += TILE_COLUMNS)
        for (int64_t row = 0; row < plane->rows; row += TILE_ROWS)
            copy_tile(part_of(*plane, row, column, TILE_ROWS, TILE_COLUMNS), size);
}

static void swap(int64_t *values, int at)
{
    int64_t first = values[at];
    values[at] = values[at + 1];
    values[at + 1] = first;
}

// Orders all axes but the last as the source has them, so that a plane spans both arrays' lines.
static void follow_source(struct walk *walk)
{
    const int64_t *strides = walk->strides[FROM];
    for (int axis = 1; axis < walk->rank - 1; axis++)
        for (int at = axis - 1; at >= 0 && llabs(strides[at]) < llabs(strides[at + 1]); at--) {
            swap(walk->dims, at);
            swap(walk->strides[TO], at);
            swap(walk->strides[FROM], at);
        }
}

static void move_elements(const struct array *to, const struct array *from, struct walk *walk)
{
    follow_source(walk);
    int64_t size = (int64_t)dtype_size(to->dtype);
    int row = walk->rank - 2;
    struct plane plane = {
        .rows = walk->dims[row],
        .columns = walk_length(walk),
        .to_row = walk->strides[TO][row] * size,
        .to_column = walk_step(walk, TO) * size,
        .from_row = walk->strides[FROM][row] * size,
        .from_column = walk_step(walk, FROM) * size,
    };
    do {
        plane.to = to->data + walk->offsets[TO] * size;
        plane.from = from->data + walk->offsets[FROM] * size;
        copy_plane(&plane, size);
    } while (walk_next(walk, 2));
}

static inline int4 choose(int4 mask, int4 yes, int4 no)
{
    return (mask & yes) | (~mask & no);
}

// Bit for bit as half_from_double.
static inline ushort4 round_to_halves(int4 bits)
{
    int4 magnitude = bits & INT32_MAX;
    // Adding 0.5 leaves a subnormal half, already rounded, in the float's low bits.
    int4 subnormal = (int4)((float4)magnitude + 0.5F) - 0x3f000000;
    int4 normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    int4 special = 0x7c00 | ((magnitude > 0x7f800000) & 0x200);
    int4 finite = choose(magnitude < 113 << 23, subnormal, normal);
    int4 half = choose(magnitude >= 143 << 23, special, finite) | (bits >> 16 & 0x8000);
    return __builtin_convertvector(half, ushort4);
}

static inline uint4 widen_halves(ushort4 halves)
{
    int4 bits = __builtin_convertvector(halves, int4), magnitude = bits & 0x7fff;
    int4 subnormal = (int4)(__builtin_convertvector(magnitude, float4) * 0x1p-24F);
    int4 normal = ((magnitude << 13) + (112 << 23)) | ((magnitude >= 0x7c00) & 0x7f800000);
    return (uint4)choose(magnitude < 0x400, subnormal, normal) | (uint4)(bits & 0x8000) << 16;
}

// Returns how many of `count` consecutive elements it has converted.
static int64_t convert_quickly(char *to, enum dtype to_dtype, const char *from,
                               enum dtype from_dtype, int64_t count)
{
    int64_t done = 0;
    if (from_dtype == DTYPE_F32 && to_dtype == DTYPE_F16)
        for (; done + 4 <= count; done += 4)
            *(ushort4 *)(to + 2 * done) = round_to_halves(*(const int4 *)(from + 4 * done));
    else if (from_dtype == DTYPE_F16 && to_dtype == DTYPE_F32)
        for (; done + 4 <= count; done += 4)
            *(uint4 *)(to + 4 * done) = widen_halves(*(const ushort4 *)(from + 2 * done));
    else if (from_dtype == DTYPE_I8 && to_dtype == DTYPE_F32)
        for (; done < count; done++)
            ((loose_float *)to)[done] = ((const int8_t *)from)[done];
    else if (from_dtype == DTYPE_U8 && to_dtype == DTYPE_F32)
        for (; done < count; done++)
            ((loose_float *)to)[done] = ((const uint8_t *)from)[done];
    else if (from_dtype == DTYPE_I8 && to_dtype == DTYPE_I32)
        for (; done < count; done++)
            memcpy(to + 4 * done, &(int32_t){((const int8_t *)from)[done]}, 4);
    else if (from_dtype == DTYPE_U8 && to_dtype == DTYPE_I32)
        for (; done < count; done++)
            memcpy(to + 4 * done, &(int32_t){((const uint8_t *)from)[done]}, 4);
    return done;
}

static void convert_row(const struct array *to, const struct array *from, const struct walk *walk)
{
    int64_t i = 0;
    if (walk_step(walk, TO) == 1 && walk_step(walk, FROM) == 1)
        i = convert_quickly(array_at(to, walk->offsets[TO]), to->dtype,
                            array_at(from, walk->offsets[FROM]), from->dtype, walk_length(walk));
    for (; i < walk_length(walk); i++) {
        union scalar value = scalar_load(from->data, from->dtype, walk_offset(walk, FROM, i));
        scalar_store(to->data, to->dtype, walk_offset(walk, TO, i),
                     scalar_cast(value, from->dtype, to->dtype));
    }
}

static void convert_elements(const struct array *to, const struct array *from)
{
    struct array dense = array_dense(from, from->dtype);
    struct walk walk;
    walk_start(&walk, (struct array[]){*to, dense}, 2);
    do
        convert_row(to, &dense, &walk);
    while (walk_next(&walk, 1));
    array_release(&dense);
}

void array_copy(const struct array *to, const struct array *from)
{
    if (shape_count(&to->shape) == 0)
        return;
    if (to->dtype != from->dtype) {
        convert_elements(to, from);
        return;
    }
    struct walk walk;
    walk_start(&walk, (struct array[]){*to, *from}, 2);
    move_elements(to, from, &walk);
}
