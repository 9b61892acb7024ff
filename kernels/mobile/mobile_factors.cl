// The arithmetic of a mobile GPU's products. HALF_MATH is 0 for floats; 1 to keep halves as they
// are, in half the registers, until they are multiplied; 2 to sum short runs in half too. A device
// without half arithmetic gets the same results from floats.

typedef VEC(float, N0) OWN(vec);

#define CONVERT(type, width, value) PASTE(convert_, PASTE(type, width))(value)

// The types of halves and floats in registers, and loads of `width` of them, by their type in
// memory.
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
