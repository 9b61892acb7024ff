// The terms of either core, for floats. gpu_terms_words.cl has those for words.

#define pack_eight(values) pack_halves(values)
#define as_four(bits) (bits)
#define add_terms(left, right, sums) MAD((float4)(left), right, sums)
