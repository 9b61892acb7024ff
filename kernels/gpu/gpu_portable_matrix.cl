// The primitives of gpu_ptx_matrix.cl in plain OpenCL C; that file says what each does. They are
// slow: they let a device without tensor cores test the kernels that use them.

INLINE slot OWN(pack_halves)(float8 values)
{
    slot packed;
    vstore_half8(values, 0, (half *)&packed);
    return packed;
}

// All that a lane will multiply: two rows of a left side, or four columns of a right side.
typedef struct {
    float16 lines[4];
} OWN(fragment);

float16 OWN(read_across)(local const slot *tile, uint width, uint row, uint column)
{
    return (float16)(vload_half8(0, (local const half *)(tile + swizzle(width, row, column))),
                     vload_half8(0, (local const half *)(tile + swizzle(width, row, column + 1))));
}

float16 OWN(read_down)(local const slot *tile, uint width, uint row, uint column, uint index)
{
    float line[16];
    NO_UNROLL for (uint k = 0; k < 16; k++) {
        local const slot *eight = tile + swizzle(width, row + k, column + index / 8);
        line[k] = vload_half(index % 8, (local const half *)eight);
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

float8 OWN(multiply_fragments)(fragment left, fragment right, float8 sums)
{
    float products[8];
    NO_UNROLL for (uint i = 0; i < 8; i++) {
        const float16 terms = left.lines[i / 2 % 2] * right.lines[i / 4 * 2 + i % 2];
        const float8 pairs = terms.lo + terms.hi;
        products[i] = dot(pairs.lo + pairs.hi, (float4)1.0f);
    }
    return sums + vload8(0, products);
}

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
