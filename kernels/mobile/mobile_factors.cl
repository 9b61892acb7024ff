// The multiplicands of a mobile GPU's products. HALF_MATH is 0 for floats; 1 for halves, which take
// half the registers and are widened as they are multiplied; 2 to multiply them as halves too.
// Sums are single. A device without half arithmetic gets the same results from floats.

#if HALF_MATH && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define FACTOR half
#define READ_FACTORS read_imageh
#else
#define FACTOR float
#define READ_FACTORS read_imagef
#endif

typedef VEC(float, N0) OWN(vec);
typedef VEC(FACTOR, N0) OWN(factors);
typedef FACTOR OWN(factor);

#define CONVERT(type, width, value) PASTE(convert_, VEC(type, width))(value)

INLINE vec OWN(multiply_add)(factor left, factors right, vec sum)
{
    if (HALF_MATH < 2)
        return mad((vec)left, CONVERT(float, N0, right), sum);
    if (sizeof(factor) == 2)
        return sum + CONVERT(float, N0, left * right);
    ushort rounded[N0];
    VSTORE_HALF(N0, CONVERT(float, N0, left * right), (half *)rounded);
    return sum + VLOAD_HALF(N0, (half *)rounded);
}

typedef struct {
    int part, image, y, x;
} OWN(pixel);

// LOAD_WIDTH channels of one pixel; zeros outside the image.
INLINE void OWN(read_left)(PARAMS, factor left[LOAD_WIDTH], pixel at, int channel)
{
    VEC(float, LOAD_WIDTH) loaded = 0.0f;
    if (!IS_PADDED || ((uint)at.y < IN_H && (uint)at.x < IN_W))
        loaded =
            load_input(ARGS, at.part / GROUPS, at.image, at.y, at.x, at.part % GROUPS, channel);
    float values[LOAD_WIDTH];
    VSTORE(LOAD_WIDTH, loaded, values);
    UNROLL for (int k = 0; k < LOAD_WIDTH; k++)
        left[k] = (factor)values[k];
}

