// The dot product of two words of WORD_BYTES bytes, in plain C: for scalars or vectors of int.

#define SIGNED_BYTE(word, i) ((word) << (24 - 8 * (i)) >> 24)
#if LEFT_IS_SIGNED
#define BYTE_PRODUCT(left, right, i) (SIGNED_BYTE(left, i) * SIGNED_BYTE(right, i))
#else
#define BYTE_PRODUCT(left, right, i) (((left) >> 8 * (i) & 255) * SIGNED_BYTE(right, i))
#endif
#define PAIR_PRODUCT(left, right, i) (BYTE_PRODUCT(left, right, i) + BYTE_PRODUCT(left, right, i + 1))
#if WORD_BYTES == 2
#define PORTABLE_DOT(left, right) PAIR_PRODUCT(left, right, 0)
#else
#define PORTABLE_DOT(left, right) (PAIR_PRODUCT(left, right, 0) + PAIR_PRODUCT(left, right, 2))
#endif
