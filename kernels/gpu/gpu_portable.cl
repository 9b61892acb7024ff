// The primitives of gpu_ptx.cl in plain OpenCL C; that file says what each does.

INLINE void OWN(copy_slot)(local slot *to, int offset, global const void *from, bool is_inside)
{
    to[offset] = is_inside ? *(global const slot *)from : (slot)0;
}

INLINE void OWN(copy_or_fill)(local slot *to, int offset, global const void *from, bool is_inside,
                              uint filler)
{
    to[offset] = is_inside ? *(global const slot *)from : as_float4((uint4)filler);
}

#define request_line(line)
#define commit_copies()
#define await_copies(batches)
#define exp_of_negative(x) exp(x)
#define count_arrival(counter) atomic_inc(counter)

INLINE void OWN(publish)(global float *to, float4 value)
{
    atomic_xchg((global int *)to, as_int(value.x));
    atomic_xchg((global int *)to + 1, as_int(value.y));
    atomic_xchg((global int *)to + 2, as_int(value.z));
    atomic_xchg((global int *)to + 3, as_int(value.w));
}

INLINE float4 OWN(collect)(global float *from)
{
    global int *bits = (global int *)from;
    return as_float4((int4)(atomic_or(bits, 0), atomic_or(bits + 1, 0), atomic_or(bits + 2, 0),
                            atomic_or(bits + 3, 0)));
}

#define EXCHANGE_SLOTS 1

INLINE float OWN(from_lane)(float value, uint mask, local slot *exchange)
{
    local float *values = (local float *)exchange;
    barrier(CLK_LOCAL_MEM_FENCE);
    values[ITEM_ID] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return values[ITEM_ID ^ mask];
}
