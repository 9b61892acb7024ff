// Attention, and the fused operators of transformers.
#include "ops/lowerings.h"
#include "ops/table/table.h"

#define ROTARY "interleaved:int=0 num_heads:int=0 rotary_embedding_dim:int=0"
#define QUANTISATION "NONE|PER_TENSOR|PER_CHANNEL"

// clang-format off
const struct onnx_operator transformers_operators[] = {
    {"Attention", 23, FLOATS, "q k v:float attn_mask?:any past_key? past_value?:float nonpad_kv_seqlen?:int@24",
     "is_causal:int=0 q_num_heads?:int kv_num_heads?:int scale?:float softcap:float=0 "
     "softmax_precision:1|10|11|16 qk_matmul_output_mode:0|1|2|3 left_window_size:int=-1@25 "
     "right_window_size:int=-1@25", .lower = lower_attention, .more_outputs = 3},
    {"RotaryEmbedding", 23, FLOATS, "x cos_cache sin_cache position_ids?:int", ROTARY, .lower = lower_rotary},

    // ONNX Runtime's own. It keeps the first in the default domain.
    {"SimplifiedLayerNormalization", 1, FLOATS, "x:float scale", "axis:int=-1 stash_type:1| " EPSILON,
     .lower = lower_simplified_norm, .more_outputs = 1, .widens = true, .takes_weights = true},
    {"com.microsoft.SkipLayerNormalization", 1, FLOATS, "x skip gamma beta? bias?", SMALL_EPSILON,
     .lower = lower_skip_norm, .more_outputs = 3, .takes_weights = true},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, FLOATS, "x skip gamma bias?", SMALL_EPSILON,
     .lower = lower_skip_simplified_norm, .more_outputs = 3, .takes_weights = true},
    {"com.microsoft.EmbedLayerNormalization", 1, FLOATS,
     "input_ids:int segment_ids?:int word_embedding position_embedding segment_embedding? gamma beta "
     "mask?:int position_ids?:int", SMALL_EPSILON " mask_index_type:1|0", .lower = lower_embed_norm,
     .more_outputs = 2, .takes_weights = true},
    {"com.microsoft.Gelu", 1, FLOATS, "x", .lower = lower_gelu, .widens = true},
    {"com.microsoft.BiasGelu", 1, FLOATS, "x bias", .lower = lower_bias_gelu, .widens = true,
     .takes_weights = true},
    {"com.microsoft.FastGelu", 1, FLOATS, "x bias?", .lower = lower_fast_gelu, .widens = true,
     .takes_weights = true},
    {"com.microsoft.QuickGelu", 1, FLOATS, "x", "alpha:float=1.702", .formula = "x * sigmoid(alpha * x)",
     .widens = true},
    {"com.microsoft.RotaryEmbedding", 1, FLOATS, "x position_ids:int cos_cache sin_cache",
     ROTARY " scale:float=1 is_packed_batching:int=0", .lower = lower_microsoft_rotary},
    {"com.microsoft.Attention", 1, FLOATS, "x weights bias? mask?:int past? attention_bias?",
     HEADS " qkv_hidden_sizes?:ints do_rotary:0| rotary_embedding_dim:int=0 past_present_share_buffer:0|",
     .lower = lower_projected_attention, .more_outputs = 1, .takes_weights = true},
    {"com.microsoft.MultiHeadAttention", 1, FLOATS,
     "query key? value? bias? mask?:int attention_bias? past_key? past_value? past_sequence_length?#:int "
     "cache_indirection?:int", HEADS, .lower = lower_multi_head_attention, .more_outputs = 3},
    {"com.microsoft.GroupQueryAttention", 1, FLOATS,
     "query key? value? past_key?:number past_value?:number seqlens_k:int total_sequence_length#:int "
     "cos_cache? sin_cache? position_ids?:int attention_bias? head_sink? k_scale?:float v_scale?:float "
     "q_norm_weight? k_norm_weight? query_seqlens?:int",
     "num_heads:int kv_num_heads:int scale:float=0 softcap:float=0 causal:1|0 local_window_size:int=-1 "
     "sliding_window_cache:0|1 do_rotary:0|1 rotary_interleaved:0|1 smooth_softmax:int=0 qk_output:0|1|2 "
     "kv_cache_bit_width:0|4|8 k_quant_type:" QUANTISATION " v_quant_type:" QUANTISATION " "
     "qk_norm_epsilon:float=1e-6 q_norm_epsilon?:float k_norm_epsilon?:float",
     .lower = lower_group_query_attention, .more_outputs = 3},
    {0},
};
// clang-format on
