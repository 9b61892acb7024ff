// ADD_DOT of mobile_terms_words.cl, by Qualcomm's extension. It takes the signed word first. It
// may saturate, but a root's 65,536 terms fit an int.

#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#define ADD_DOT(left, right, sum) qcom_dot8_acc(as_uint(right), as_uint(left), sum)
