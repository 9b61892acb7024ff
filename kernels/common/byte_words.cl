// They are read as constant, so that the load need not wait behind earlier stores; but not where the
// same launch may have written them.
#ifdef IS_CHAINED
#define LOAD_BYTES "ld.global.v2.b32"
#else
#define LOAD_BYTES "ld.global.nc.v2.b32"
#endif

INLINE uchar8 OWN(load_bytes)(global const void *from)
{
    uint low, high;
    __asm__ volatile(LOAD_BYTES " {%0, %1}, [%2];"
                     : "=r"(low), "=r"(high)
                     : "l"((ulong)from));
    return (uchar8)(as_uchar4(low), as_uchar4(high));
}

// Of each lane's low byte, in three instructions. The compiler's own way takes sixteen.
INLINE uint OWN(byte_word)(int4 lanes)
{
    uint word;
    __asm__("{ .reg .b32 low, high; prmt.b32 low, %1, %2, 0x40; prmt.b32 high, %3, %4, 0x40; "
            "prmt.b32 %0, low, high, 0x5410; }"
            : "=r"(word)
            : "r"(lanes.x), "r"(lanes.y), "r"(lanes.z), "r"(lanes.w));
    return word;
}

INLINE uint2 OWN(byte_words)(int8 lanes)
{
    return (uint2)(byte_word(lanes.lo), byte_word(lanes.hi));
}
