// Prefixes for a loop.
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

