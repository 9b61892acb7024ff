// The factors of a mobile GPU's products. HALF_MATH is 0 for floats; 1 to keep halves as they
// are, in half the registers, until they are multiplied; 2 to sum short runs in half too. A device
// without half arithmetic gets the same results from floats.

typedef VEC(SUM, N0) OWN(vec);

#define CONVERT(type, width, value) PASTE(convert_, PASTE(type, width))(value)

// The types of factors in registers, and loads of `width` of them, by their type in memory.
#define HELD_int int
#define ALIGNED_int(width, p) (*(global const VEC(int, width) *)(p))
#define LOOSE_int VLOAD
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
