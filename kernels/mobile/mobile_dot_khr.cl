// ADD_DOT of mobile_terms_words.cl, where the compiler has Khronos's extension. Compilers fold the
// sum into the instruction.

#if LEFT_IS_SIGNED
#define PACKED_DOT dot_4x8packed_ss_int
#else
#define PACKED_DOT dot_4x8packed_us_int
#endif

#ifdef cl_khr_integer_dot_product
#define ADD_DOT(left, right, sum) (sum + PACKED_DOT(as_uint(left), as_uint(right)))
// Intel's compilers have the function in any OpenCL C, but declare it only from 2.0 on.
#if defined(cl_intel_subgroups) && __OPENCL_C_VERSION__ < 200
int __attribute__((overloadable, const)) PACKED_DOT(uint, uint);
#endif
#endif
