// The terms of cpu_tile.cl, for floats. cpu_terms_*.cl have those for words.

#define widened(factors) (factors)
#define add_terms(left, right, sums) fma(left, right, sums)
