INLINE float OWN(sum_of_lanes)(VEC(float, WIDTH) x)
{
    float16 lanes = 0.0f;
    *(VEC(float, WIDTH) *)&lanes = x;
    float8 eight = WIDTH > 8 ? lanes.lo + lanes.hi : lanes.lo;
    float4 four = WIDTH > 4 ? eight.lo + eight.hi : eight.lo;
    float2 two = four.lo + four.hi;
    return two.x + two.y;
}
