// A bit for each of the first `count` lanes that is not zero.
INLINE uint OWN(bits_of)(int16 lanes, int count)
{
    int16 bits = (lanes != 0) & (int16)(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096,
                                        8192, 16384, 32768);
    int8 eight = bits.lo | bits.hi;
    int4 four = eight.lo | eight.hi;
    int2 two = four.lo | four.hi;
    return (two.x | two.y) & ((1 << min(count, 16)) - 1);
}

INLINE int OWN(lowest_bit)(uint bits)
{
    return 31 - clz(bits & -bits);
}
