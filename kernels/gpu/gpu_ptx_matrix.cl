// Tensor-core primitives in PTX. gpu_portable_matrix.cl is this file's twin.

INLINE uint OWN(pack_pair)(float low, float high)
{
    uint pair;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

INLINE uint4 OWN(pack_pairs)(float8 v)
{
    return (uint4)(pack_pair(v.s0, v.s1), pack_pair(v.s2, v.s3), pack_pair(v.s4, v.s5),
                   pack_pair(v.s6, v.s7));
}

INLINE slot OWN(pack_halves)(float8 values)
{
    return as_float4(pack_pairs(values));
}

// NaN wins.
INLINE uint OWN(larger_pair)(float a, float b)
{
    uint pair;
    __asm__("max.NaN.f16x2 %0, %1, %2;" : "=r"(pair) : "r"(as_uint(a)), "r"(as_uint(b)));
    return pair;
}

INLINE slot OWN(larger_halves)(slot a, slot b)
{
    return as_float4((uint4)(larger_pair(a.x, b.x), larger_pair(a.y, b.y), larger_pair(a.z, b.z),
                             larger_pair(a.w, b.w)));
}

// A 16x16 matrix of halves or of pairs of bytes, spread over a warp. Every lane must make the same
// calls.
typedef uint4 OWN(fragment);

INLINE fragment OWN(load_quarters)(uint lane_row)
{
    uint x, y, z, w;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                     : "r"(lane_row));
    return (uint4)(x, y, z, w);
}

INLINE uint OWN(lane_address)(local const slot *tile, uint width, uint row, uint column, uint down,
                              uint across)
{
    if (width % 2)
        return local_address(tile + down * width + across, row * width + column);
    return local_address(tile + swizzle(width, down, column + across), row * width);
}

// Each takes the matrix whose corner is at `row`, in slot `column`, of a swizzled tile. The row is
// a multiple of 16, and best a constant.
INLINE fragment OWN(load_left)(local const slot *tile, uint width, uint row, uint column)
{
    return load_quarters(lane_address(tile, width, row, column, LANE % 16, LANE / 16));
}

INLINE fragment OWN(load_right)(local const slot *tile, uint width, uint row, uint column)
{
    const uint lane_row = lane_address(tile, width, row, column, LANE % 16, LANE / 16);
    uint x, y, z, w;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                     : "r"(lane_row));
    return (uint4)(x, y, z, w);
}

INLINE fragment OWN(load_right_transposed)(local const slot *tile, uint width, uint row,
                                           uint column)
{
    const uint down = LANE % 8 + LANE / 16 * 8;
    return load_quarters(lane_address(tile, width, row, column, down, LANE / 8 % 2));
}

// Both instructions spread their operands' 16-bit elements alike.
#if HAS_WORDS
#define MULTIPLY "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
#define SUMMED "+r"
#else
#define MULTIPLY "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#define SUMMED "+f"
#endif

INLINE four OWN(multiply_16x8)(fragment a, uint2 b, four sums)
{
    SUM x = sums.x, y = sums.y, z = sums.z, w = sums.w;
    __asm__ volatile(MULTIPLY " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : SUMMED(x), SUMMED(y), SUMMED(z), SUMMED(w)
                     : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
    return (four)(x, y, z, w);
}

// sums + left * right, with the sums spread as spill_pairs describes.
INLINE VEC(SUM, 8) OWN(multiply_fragments)(fragment left, fragment right, VEC(SUM, 8) sums)
{
    return (VEC(SUM, 8))(multiply_16x8(left, right.xy, sums.lo),
                         multiply_16x8(left, right.zw, sums.hi));
}

// Of the eight pairs of halves in a left side's rows LANE / 4 and 8 more, those that a lane needs.
#define LANE_PAIRS 2
#define LANE_PAIR(i) (LANE % 4 + 4 * (i))

INLINE fragment OWN(left_from_pairs)(const uint upper[LANE_PAIRS], const uint lower[LANE_PAIRS])
{
    return (uint4)(upper[0], lower[0], upper[1], lower[1]);
}

// A left side whose rows lie anywhere. A lane names some of its 16 by 2 slots.
#define LANE_SLOTS 1
#define LANE_SLOT_ROW(i) (LANE % 16)
#define LANE_SLOT_COLUMN(i) (LANE / 16)

INLINE fragment OWN(left_from_slots)(local const slot *memory, const uint slots[LANE_SLOTS])
{
    return load_quarters(local_address(memory, 0) + 16 * slots[0]);
}

// For a long loop of products.
#define UNROLL_PRODUCTS UNROLL

// Makes the result of one product the left side of another.
INLINE fragment OWN(left_from_sums)(float8 sums, local slot *exchange)
{
    return pack_pairs(sums);
}
