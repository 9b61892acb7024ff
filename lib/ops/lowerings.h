// The functions that the operator table names, by the file in lowerings/ that has them.
#pragma once

#include "ops/axes.h"
#include "ops/formula.h"

typedef struct node *lowering_function(struct call *call);

// pointwise.c
lowering_function lower_erf, lower_prelu, lower_gelu, lower_clip, lower_pow, lower_mod, lower_min,
    lower_max, lower_sum, lower_mean, lower_cast, lower_dropout, lower_shrink, lower_bit_shift;
// conv.c
lowering_function lower_conv, lower_fused_conv;
// pools.c
lowering_function lower_max_pool, lower_average_pool, lower_lp_pool, lower_max_unpool;
// conv_transpose.c
lowering_function lower_conv_transpose;
// products.c
lowering_function lower_matmul, lower_gemm, lower_fused_matmul;
// recurrent.c
lowering_function lower_rnn, lower_lstm, lower_gru;
// reductions.c
lowering_function lower_global_average_pool, lower_global_max_pool, lower_reduce_sum,
    lower_reduce_mean, lower_reduce_max, lower_reduce_min, lower_reduce_prod, lower_reduce_l1,
    lower_reduce_l2, lower_reduce_sum_square, lower_reduce_log_sum_exp, lower_arg_max,
    lower_arg_min, lower_reduce_log_sum, lower_global_lp_pool, lower_hardmax, lower_cumsum,
    lower_topk;
// norms.c
lowering_function lower_softmax, lower_log_softmax, lower_log, lower_batch_norm, lower_layer_norm,
    lower_instance_norm, lower_group_norm, lower_rms_norm, lower_lp_norm, lower_mean_variance_norm,
    lower_lrn;
// reshapes.c
lowering_function lower_reshape, lower_flatten, lower_squeeze, lower_unsqueeze, lower_transpose,
    lower_expand, lower_tile, lower_depth_to_space, lower_space_to_depth;
// slices.c
lowering_function lower_concat, lower_split, lower_slice, lower_pad, lower_trilu;
// indexing.c
lowering_function lower_gather, lower_gather_elements, lower_gather_nd, lower_scatter_nd,
    lower_scatter_elements;
// placing.c
lowering_function lower_one_hot, lower_eye_like, lower_reverse_sequence, lower_tensor_scatter;
// random.c
lowering_function lower_random_normal, lower_random_uniform;
// resize.c
lowering_function lower_resize;
// constants.c
lowering_function lower_constant_node, lower_constant_of_shape, lower_shape, lower_size,
    lower_range;
// einsum.c
lowering_function lower_einsum;
// control.c
lowering_function lower_if, lower_loop, lower_scan;
// selection.c
lowering_function lower_non_zero, lower_compress, lower_non_max_suppression;
// grids.c
lowering_function lower_grid_sample, lower_affine_grid;
// roi_align.c
lowering_function lower_roi_align;
// frames.c
lowering_function lower_prepare_frame;
// col2im.c
lowering_function lower_col2im;
// spectra.c
lowering_function lower_dft, lower_stft;
// signal_tables.c
lowering_function lower_hann_window, lower_hamming_window, lower_blackman_window,
    lower_mel_weight_matrix;
// attention.c
lowering_function lower_attention;
// multi_head_attention.c
lowering_function lower_multi_head_attention, lower_projected_attention;
// group_query_attention.c
lowering_function lower_group_query_attention;
// rotary.c
lowering_function lower_rotary, lower_microsoft_rotary;
// fused.c
lowering_function lower_bias_gelu, lower_fast_gelu, lower_simplified_norm, lower_skip_norm,
    lower_skip_simplified_norm, lower_embed_norm;
// quantize.c
lowering_function lower_quantize, lower_dequantize, lower_dynamic_quantize;
// qlinear.c
lowering_function lower_qlinear, lower_qlinear_concat, lower_qlinear_softmax;
// integer_sums.c
lowering_function lower_integer_conv, lower_integer_matmul, lower_dynamic_matmul, lower_qgemm;
// block_codes.c
lowering_function lower_matmul_nbits, lower_gather_blocks;
// quantized_layers.c
lowering_function lower_quantized_attention, lower_quantized_embed_norm, lower_quantized_lstm;

// The mean over `axes`, which stay with extent 1.
struct node *mean_over(struct call *call, struct node *x, unsigned axes);
// 1 / sqrt(mean(x * x) + epsilon) over the same.
struct node *inverse_root_mean_square(struct call *call, struct node *x, unsigned axes,
                                      double epsilon);
// Gelu with `approximate` "tanh".
struct node *tanh_gelu(struct call *call, struct node *x);
// An input that holds one integer of at least `least`, which may stay open.
bool read_length(struct call *call, const char *name, int64_t least, struct size *length);
// |x|^p and the p-th root, for the attribute `p`.
struct node *lp_terms(struct call *call, struct node *x);
struct node *lp_root(struct call *call, struct node *sum);
// A negative index counts from the end. One that is still negative stays out of range.
struct node *wrapped_index(struct call *call, struct node *index, struct size extent);
// Gather, of the input `indices`.
struct node *gather_slices(struct call *call, struct node *x, int64_t given_axis);
// NumPy's matmul, for operands of rank 2 or more.
struct node *matrix_product(struct graph *graph, struct node *a, struct node *b);
// The same from rank 1: a vector is a row on the left and a column on the right.
struct node *product_of_any_rank(struct graph *graph, struct node *a, struct node *b);
// Drops from y, of rank 2 or more, the axes that such a vector gained.
struct node *without_vectors_axes(struct graph *graph, struct node *y, const struct node *a,
                                  const struct node *b);
// Swaps the last two axes if the attribute `flag` is set.
struct node *transposed_if(struct call *call, struct node *x, const char *flag);
