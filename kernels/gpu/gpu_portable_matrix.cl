// The primitives of gpu_ptx_matrix.cl in plain OpenCL C; that file says what each does. They are
// slow: they let a device without tensor cores test the kernels that use them.

INLINE slot OWN(pack_halves)(float8 values)
{
    slot packed;
    vstore_half8(values, 0, (half *)&packed);
    return packed;
}

INLINE float8 OWN(unpack_halves)(slot packed)
{
    return vload_half8(0, (const half *)&packed);
}

INLINE slot OWN(larger_halves)(slot a, slot b)
{
    const float8 x = unpack_halves(a), y = unpack_halves(b);
    return pack_halves(select(x, y, (y > x) | isnan(y)));
}

#if HAS_WORDS
#define slot_values(at) convert_int8(*(local const ushort8 *)(at))
#define slot_value(at, i) ((local const ushort *)(at))[i]
#define terms_of(left, right) PORTABLE_DOT(left, right)
#else
#define slot_values(at) vload_half8(0, (local const half *)(at))
#define slot_value(at, i) vload_half(i, (local const half *)(at))
#define terms_of(left, right) ((left) * (right))
#endif

typedef VEC(SUM, 16) OWN(sixteen);

// All that a lane will multiply: two rows of a left side, or four columns of a right side.
typedef struct {
    sixteen lines[4];
} OWN(fragment);

sixteen OWN(read_across)(local const slot *tile, uint width, uint row, uint column)
{
    return (sixteen)(slot_values(tile + swizzle(width, row, column)),
                     slot_values(tile + swizzle(width, row, column + 1)));
}

sixteen OWN(read_down)(local const slot *tile, uint width, uint row, uint column, uint index)
{
    SUM line[16];
    NO_UNROLL for (uint k = 0; k < 16; k++) {
        local const slot *eight = tile + swizzle(width, row + k, column + index / 8);
        line[k] = slot_value(eight, index % 8);
    }
    return vload16(0, line);
}

#define LANE_COLUMN(i) (LANE % 4 * 2 + (i) % 2 + (i) / 2 * 8)

INLINE fragment OWN(load_left)(local const slot *tile, uint width, uint row, uint column)
{
    const fragment rows = {{read_across(tile, width, row + LANE / 4, column),
                            read_across(tile, width, row + LANE / 4 + 8, column)}};
    return rows;
}

INLINE fragment OWN(load_right)(local const slot *tile, uint width, uint row, uint column)
{
    fragment columns;
    NO_UNROLL for (uint i = 0; i < 4; i++)
        columns.lines[i] = read_down(tile, width, row, column, LANE_COLUMN(i));
    return columns;
}

INLINE fragment OWN(load_right_transposed)(local const slot *tile, uint width, uint row,
                                           uint column)
{
    fragment columns;
    NO_UNROLL for (uint i = 0; i < 4; i++)
        columns.lines[i] = read_across(tile, width, row + LANE_COLUMN(i), column);
    return columns;
}

VEC(SUM, 8) OWN(multiply_fragments)(fragment left, fragment right, VEC(SUM, 8) sums)
{
    SUM products[8];
    NO_UNROLL for (uint i = 0; i < 8; i++) {
        const sixteen terms = terms_of(left.lines[i / 2 % 2], right.lines[i / 4 * 2 + i % 2]);
        const VEC(SUM, 8) pairs = terms.lo + terms.hi;
        const four parts = pairs.lo + pairs.hi;
        products[i] = parts.x + parts.y + parts.z + parts.w;
    }
    return sums + vload8(0, products);
}

#define LANE_PAIRS 8
#define LANE_PAIR(i) (i)

INLINE fragment OWN(left_from_pairs)(const uint upper[LANE_PAIRS], const uint lower[LANE_PAIRS])
{
    fragment rows;
    NO_UNROLL for (uint i = 0; i < 2; i++) {
        const float8 pairs = as_float8(vload8(0, i ? lower : upper));
        rows.lines[i] = PASTE(convert_, VEC(SUM, 16))((float16)(unpack_halves(pairs.lo), unpack_halves(pairs.hi)));
    }
    return rows;
}

#define LANE_SLOTS 4
#define LANE_SLOT_ROW(i) (LANE / 4 + (i) / 2 * 8)
#define LANE_SLOT_COLUMN(i) ((i) % 2)

INLINE fragment OWN(left_from_slots)(local const slot *memory, const uint slots[LANE_SLOTS])
{
    const fragment rows = {{(sixteen)(slot_values(memory + slots[0]), slot_values(memory + slots[1])),
                            (sixteen)(slot_values(memory + slots[2]), slot_values(memory + slots[3]))}};
    return rows;
}

#define UNROLL_PRODUCTS NO_UNROLL

INLINE fragment OWN(left_from_sums)(float8 sums, local slot *exchange)
{
    local slot *tile = exchange + ITEM_ID / WARP * WARP;
    const uint r = LANE / 4, pair = LANE % 4;
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore_half2(sums.s01, pair, (local half *)(tile + swizzle(2, r, 0)));
    vstore_half2(sums.s23, pair, (local half *)(tile + swizzle(2, r + 8, 0)));
    vstore_half2(sums.s45, pair, (local half *)(tile + swizzle(2, r, 1)));
    vstore_half2(sums.s67, pair, (local half *)(tile + swizzle(2, r + 8, 1)));
    barrier(CLK_LOCAL_MEM_FENCE);
    return load_left(tile, 2, 0, 0);
}
