// The terms of cpu_tile.cl, for words of four bytes. A driver's compiler may be older than the CPU,
// so the instruction is spelled out.

#define widened(words) (words)

INLINE VEC(int, WIDTH) OWN(add_terms)(VEC(int, WIDTH) left, VEC(int, WIDTH) right,
                                      VEC(int, WIDTH) sums)
{
#ifdef DOT_INSTRUCTION
    __asm__(DOT_INSTRUCTION : "+" DOT_REGISTER(sums) : DOT_REGISTER(left), DOT_REGISTER(right));
    return sums;
#else
    return sums + PORTABLE_DOT(left, right);
#endif
}
