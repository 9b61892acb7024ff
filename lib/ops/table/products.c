// Matrix products.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator products_operators[] = {
    {"MatMul", 1, FLOATS | WORDS, "a b", .lower = lower_matmul, .takes_weights = true},
    {"Gemm", 6, FLOATS | WORDS, "a b c?",
     "alpha:float=1 beta:float=1 transA:int=0 transB:int=0 broadcast:int=0@-6",
     .lower = lower_gemm, .takes_weights = true},
    {"Einsum", 12, NUMBERS, "x*", "equation:string", .lower = lower_einsum, .takes_weights = true},
    {"com.microsoft.FusedMatMul", 1, FLOATS, "a b",
     "alpha:float=1 transA:int=0 transB:int=0 transBatchA:int=0 transBatchB:int=0",
     .lower = lower_fused_matmul, .takes_weights = true},
    {0},
};
// clang-format on
