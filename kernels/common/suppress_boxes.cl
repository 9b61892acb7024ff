// The low corner, then the high one.
INLINE float4 OWN(corners_of)(PARAMS, int line, int number)
{
    float4 box = load_box(ARGS, (uint)line / CLASSES, number, 0);
    if (IS_CENTRED)
        return (float4)(box.lo - box.hi * 0.5f, box.lo + box.hi * 0.5f);
    int2 is_reversed = box.lo >= box.hi;
    return (float4)(is_reversed ? box.hi : box.lo, is_reversed ? box.lo : box.hi);
}

INLINE int OWN(limit_of_line)(PARAMS)
{
    return (int)clamp(load_limit(ARGS, 0), 0L, (long)MOST_KEPT);
}

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

// Whether a box's intersection over union with another, or with each of a vector of them, is over
// `most`. Every operation rounds, since a result may turn on the last place.
INLINE VEC(int, LANES) OWN(overlaps)(float4 box, VEC(float, LANES) x0, VEC(float, LANES) y0,
                                     VEC(float, LANES) x1, VEC(float, LANES) y1, float most)
{
#pragma OPENCL FP_CONTRACT OFF
    VEC(float, LANES) width = LESSER(x1, box.z) - GREATER(x0, box.x);
    VEC(float, LANES) height = LESSER(y1, box.w) - GREATER(y0, box.y);
    VEC(float, LANES) both = width * height;
    VEC(float, LANES) either = (x1 - x0) * (y1 - y0) + (box.z - box.x) * (box.w - box.y) - both;
    return width > 0.0f && height > 0.0f && both / either > most;
}
