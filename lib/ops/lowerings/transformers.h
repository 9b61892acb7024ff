// The functions that the table of transformers names, by the file that has them.
#pragma once

#include "ops/lowerings.h"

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

// What turns each head: [batch, length, pairs] of each, where either of the first two may be 1.
struct rotation {
    struct node *cosines, *sines;
    bool is_interleaved; // a pair is two neighbours, and not one element from each half
};

// Looks up `places`, of [batch, length], in the inputs `cos_cache` and `sin_cache`.
struct rotation rotation_at(struct call *call, struct node *places, bool is_interleaved);
// For x of [batch, heads, length, depth]. Elements after the pairs stay as they are.
struct node *rotated(struct call *call, struct node *x, struct rotation rotation);

// 1 / sqrt(mean(x * x) + epsilon) over `axes`, which stay with extent 1.
struct node *inverse_root_mean_square(struct call *call, struct node *x, unsigned axes,
                                      double epsilon);
