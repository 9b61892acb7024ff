// The terms of cpu_tile.cl, for words of two bytes, each widened to a pair of shorts. x86
// multiplies those; its instruction for bytes would saturate. Pairs can be added as `shorts`.

#if WIDTH == 16 && defined(__AVX512BW__)
#define PAIR_PRODUCTS __builtin_ia32_pmaddwd512
#elif WIDTH == 8 && defined(__AVX2__)
#define PAIR_PRODUCTS __builtin_ia32_pmaddwd256
#elif WIDTH == 4 && defined(__SSE2__)
#define PAIR_PRODUCTS __builtin_ia32_pmaddwd128
#endif

#ifdef PAIR_PRODUCTS
typedef char OWN(bytes) __attribute__((ext_vector_type(2 * WIDTH)));
typedef short OWN(shorts) __attribute__((ext_vector_type(2 * WIDTH)));

#define widened(words)                                                                             \
    __builtin_astype(                                                                              \
        __builtin_convertvector(                                                                   \
            __builtin_astype(__builtin_convertvector(words, VEC(ushort, WIDTH)), bytes), shorts),  \
        VEC(int, WIDTH))
#define as_shorts(words) __builtin_astype(words, shorts)
#define as_words(pairs) __builtin_astype(pairs, VEC(int, WIDTH))
#define add_terms(left, right, sums)                                                               \
    (sums + as_words(PAIR_PRODUCTS(as_shorts(left), as_shorts(right))))
#else
// A pair is its first short plus 65536 times its second.
typedef VEC(int, WIDTH) OWN(shorts);

INLINE shorts OWN(widened)(shorts words)
{
    return SIGNED_BYTE(words, 0) + (SIGNED_BYTE(words, 1) << 16);
}

#define as_shorts(words) (words)
#define as_words(pairs) (pairs)
#define add_terms(left, right, sums)                                                               \
    (sums + (left << 16 >> 16) * (right << 16 >> 16) +                                             \
     ((left + 32768) >> 16) * ((right + 32768) >> 16))
#endif

#define READ_PAIRS(space, p) widened(PASTE(convert_int, WIDTH)(*(const space VEC(ushort, WIDTH) *)(p)))
