// Replacements for paragraphs of helpers.cl, for a target with native halves. Mesa keeps the bits
// in private memory if their address is taken.

INLINE float$ OWN(float_from_half$)(ushort$ bits)
{
#ifdef cl_khr_fp16
    return convert_float$(as_half$(bits));
#else
    return vload_half$(0, (const half *)&bits);
#endif
}

INLINE ushort$ OWN(half_from_float$)(float$ x)
{
#ifdef cl_khr_fp16
    return as_ushort$(convert_half$_rte(x));
#else
    ushort$ bits;
    vstore_half$_rte(x, 0, (half *)&bits);
    return bits;
#endif
}
