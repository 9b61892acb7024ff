// Primitives in PTX, for compute capability 8.0 and later. gpu_portable.cl is this file's twin.

// The address of base[offset]. Hiding the base from the optimiser keeps a constant offset apart
// from it, so that it ends up in the instruction and not in a register of its own.
INLINE uint OWN(local_address)(local const slot *base, int offset)
{
    uint address;
    __asm__("mov.b32 %0, %1;" : "=r"(address) : "r"((uint)(size_t)base));
    return address + offset * 16;
}

// Starts to fill to[offset], with zeros where `is_inside` is false.
INLINE void OWN(copy_slot)(local slot *to, int offset, global const void *from, bool is_inside)
{
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :
                     : "r"(local_address(to, offset)), "l"((ulong)from), "r"(is_inside ? 16 : 0));
}

// The same with other bits than zeros. To copy those would send all of a launch's padding to one
// line of the cache.
INLINE void OWN(copy_or_fill)(local slot *to, int offset, global const void *from, bool is_inside,
                              uint filler)
{
    __asm__ volatile("{ .reg .pred inside; setp.ne.b32 inside, %2, 0; "
                     "@inside cp.async.cg.shared.global [%0], [%1], 16; "
                     "@!inside st.shared.v4.b32 [%0], {%3, %3, %3, %3}; }"
                     :
                     : "r"(local_address(to, offset)), "l"((ulong)from), "r"((int)is_inside),
                       "r"(filler));
}

// Ends a batch of copies. await_copies returns once at most `batches` of them are unfinished.
#define commit_copies() __asm__ volatile("cp.async.commit_group;" : : : "memory")
#define await_copies(batches) __asm__ volatile("cp.async.wait_group %0;" : : "n"(batches) : "memory")

// Starts to bring a line into the device's cache.
INLINE void OWN(request_line)(global const void *line)
{
    __asm__ volatile("prefetch.global.L2 [%0];" : : "l"((ulong)line));
}

// For x <= 0, to within 2^-22 of the result at 0.
INLINE float OWN(exp_of_negative)(float x)
{
    float y;
    __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * M_LOG2E_F));
    return y;
}

// Memory that work-groups share; OpenCL's own fences reach no further than the group. Between
// barriers, count_arrival lets a group collect whatever those that came before it have published.
INLINE int OWN(count_arrival)(global int *counter)
{
    int before;
    __asm__ volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;"
                     : "=r"(before)
                     : "l"((ulong)counter)
                     : "memory");
    return before;
}

INLINE void OWN(publish)(global float *to, float4 value)
{
    __asm__ volatile("st.global.cg.v4.f32 [%0], {%1, %2, %3, %4};"
                     :
                     : "l"((ulong)to), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w));
}

INLINE float4 OWN(collect)(global float *from)
{
    float x, y, z, w;
    __asm__ volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
                     : "=f"(x), "=f"(y), "=f"(z), "=f"(w)
                     : "l"((ulong)from));
    return (float4)(x, y, z, w);
}

// The slots of local memory that each item must provide as `exchange`.
#define EXCHANGE_SLOTS 0

// The value in the lane whose number differs from ours by the bits of `mask`.
INLINE float OWN(from_lane)(float value, uint mask, local slot *exchange)
{
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;"
                     : "=f"(other)
                     : "f"(value), "r"(mask));
    return other;
}
