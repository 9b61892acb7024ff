// On NVIDIA: the value of the item whose number differs from this one's by the bits of `mask`.
INLINE float OWN(warp_shuffle)(float value, int mask)
{
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                     : "=f"(other)
                     : "f"(value), "r"(mask));
    return other;
}

