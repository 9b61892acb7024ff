// ADD_DOT of mobile_terms_words.cl, by Arm's extensions. The second need not come with the first.

#ifdef cl_arm_integer_dot_product_accumulate_int8
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define ADD_DOT(left, right, sum) arm_dot_acc(as_char4(left), as_char4(right), sum)
#else
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define ADD_DOT(left, right, sum) (sum + arm_dot(as_char4(left), as_char4(right)))
#endif
