// The arithmetic of a mobile GPU's products. HALF_MATH is 0 for floats; 1 to keep halves as they
// are, in half the registers, until they are multiplied; 2 to sum short runs in half too. A device
// without half arithmetic gets the same results from floats.

typedef VEC(float, N0) OWN(vec);


#define CONVERT(type, width, value) PASTE(convert_, PASTE(type, width))(value)

// The types of halves and floats in registers, and loads of `width` of them, by their type in memory.
#define HELD_float float
#define ALIGNED_float(width, p) (*(global const VEC(float, width) *)(p))
#define LOOSE_float VLOAD
#if HALF_MATH && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HAS_HALVES 1
#define HELD_half half
#define ALIGNED_half(width, p) PASTE(aligned_halves, width)(p)
#define aligned_halves1(p) (*(p))
#define aligned_halves2(p) (*(global const half2 *)(p))
#define aligned_halves4(p) (*(global const half4 *)(p))
// Mesa loads at most four elements at once.
#define aligned_halves8(p) as_half8(*(global const uint4 *)(p))
#define LOOSE_half VLOAD
#else
#define HAS_HALVES 0
#define HELD_half float
#define ALIGNED_half VLOAD_HALF
#define LOOSE_half VLOAD_HALF
#endif
#define HELD(type) PASTE(HELD_, type)
#define ALIGNED(type) PASTE(ALIGNED_, type)
#define LOOSE(type) PASTE(LOOSE_, type)

typedef VEC(HELD_half, N0) OWN(run_sums);

INLINE run_sums OWN(add_in_half)(HELD_half left, run_sums right, run_sums run)
{
#if HAS_HALVES
    return HALF_MAD((run_sums)left, right, run);
#else
    ushort rounded[N0];
    VSTORE_HALF(N0, mad((vec)left, right, run), (half *)rounded);
    return VLOAD_HALF(N0, (half *)rounded);
#endif
}

// A value that Mesa must not see through. It ignores pragmas, and would unroll a short loop until it
// spills; and it keeps in registers all that a later step could use again.
#if IS_MESA
#define UNKNOWN(value) ((value) * (int)get_work_dim())
#define LOOP
#else
#define UNKNOWN(value) (value)
#define LOOP NO_UNROLL
#endif
#define TRIPS(count) ((count) <= 1 ? (count) : UNKNOWN(count))

// Runs KEEP(m, sum) on each row of `sums`. Side by side, long consumers would not fit the registers.
#if SLICES == 1 && STORE_IS_LONG
#define KEEP_ROWS NO_UNROLL for (int m = 0; m < TRIPS(M0); m++) { KEEP(m, sums[0]); UNROLL for (int next = 1; next < M0; next++) sums[next - 1] = sums[next]; }
#else
#define KEEP_ROWS EACH_ROW(m, KEEP(m, sums[m]))
#endif

// A vector's lanes into an array. With vstore, Mesa would keep the array in memory.
#define UNPACK(width, v, to) PASTE(UNPACK_, width)((v), (to), 0)
#define UNPACK_1(v, to, at) to[at] = v
#define UNPACK_2(v, to, at) UNPACK_1(v.lo, to, at), UNPACK_1(v.hi, to, at + 1)
#define UNPACK_4(v, to, at) UNPACK_2(v.lo, to, at), UNPACK_2(v.hi, to, at + 2)
#define UNPACK_8(v, to, at) UNPACK_4(v.lo, to, at), UNPACK_4(v.hi, to, at + 4)
// A vector of `LANE(0)`, `LANE(1)` and so on.
#define PACK(type, width, LANE) (VEC(type, width))(PASTE(LANES_, width)(LANE, 0))
#define LANES_1(LANE, at) LANE(at)
#define LANES_2(LANE, at) LANE(at), LANE(at + 1)
#define LANES_4(LANE, at) LANES_2(LANE, at), LANES_2(LANE, at + 2)
#define LANES_8(LANE, at) LANES_4(LANE, at), LANES_4(LANE, at + 4)
