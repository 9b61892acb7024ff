// The terms of cpu_tile.cl, for words of two bytes. x86 multiplies pairs of shorts, so there each
// word is widened to that. Its instruction for bytes would saturate.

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
#define add_terms(left, right, sums)                                                               \
    (sums + __builtin_astype(PAIR_PRODUCTS(as_shorts(left), as_shorts(right)), VEC(int, WIDTH)))
#else
#define widened(words) (words)
#define add_terms(left, right, sums) (sums + PORTABLE_DOT(left, right))
#endif
