INLINE ushort8 OWN(from_words)(uint4 w)
{
    return (ushort8)(as_ushort2(w.x), as_ushort2(w.y), as_ushort2(w.z), as_ushort2(w.w));
}

INLINE uint OWN(to_word)(ushort2 pair)
{
    uint word;
    __asm__("mov.b32 %0, {%1, %2};" : "=r"(word) : "h"(pair.x), "h"(pair.y));
    return word;
}

INLINE uint4 OWN(to_words)(ushort8 h)
{
    return (uint4)(to_word(h.s01), to_word(h.s23), to_word(h.s45), to_word(h.s67));
}
