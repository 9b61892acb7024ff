// What gpu_chain.cl needs, in PTX. gpu_chain_portable.cl is this file's twin.

// After a barrier: all that the work-group has stored is there for whoever awaits the count.
static inline void OWN(count_finished)(global uint *count)
{
    __asm__ volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"((ulong)count) : "memory");
}

// Before a barrier. The count may wrap around.
static inline void OWN(await_count)(global uint *count, uint least)
{
    uint now;
    do
        __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                         : "=r"(now)
                         : "l"((ulong)count)
                         : "memory");
    while ((int)(now - least) < 0);
}

// Starts to bring one of so many shares of the bytes into the cache that all compute units share.
static inline void OWN(fetch_ahead)(global const uchar *start, uint bytes, uint share, uint shares)
{
    const uint line = 128, first = (share * GROUP_SIZE + get_local_id(0)) * line;
#pragma unroll 1
    for (uint at = first; at < bytes; at += shares * GROUP_SIZE * line)
        __asm__ volatile("prefetch.global.L2 [%0];" : : "l"((ulong)(start + at)));
}
