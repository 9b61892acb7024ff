// The graph that passes see: nodes of a few primitives, each of which yields one tensor.
#pragma once

#include "base/arena.h"
#include "base/dtype.h"
#include "graph/sizes/extents.h"

enum primitive {
    // Leaves.
    PRIM_INPUT,
    PRIM_WEIGHT,  // bytes that neither the hash nor kernel source may depend on
    PRIM_LITERAL, // a scalar that both do
    PRIM_IOTA,    // rank 1, int32: 0, 1, 2...
    PRIM_HOLE,    // stands for a result that a kernel has in registers; see family.h

    PRIM_POINTWISE, // its inputs have its shape

    // Index maps.
    PRIM_RESHAPE,
    PRIM_STRIDED, // transpose, slice and broadcast
    PRIM_PAD,     // inputs: data, a rank-0 fill
    PRIM_CONCAT,
    PRIM_GATHER, // inputs: data, then integer indices of the node's own shape

    PRIM_REDUCE, // reduced axes stay, with extent 1

    // Roots, each of which a kernel family implements.
    PRIM_POOL,      // [N,H,W,C] -> [N,OH,OW,C]
    PRIM_CONV,      // [N,H,W,C], [O,C/groups,KH,KW] -> [N,OH,OW,O]
    PRIM_MATMUL,    // [B,M,K], [B,K,N] -> [B,M,N]
    PRIM_ATTENTION, // q [B,M,D], k [B,D,N], v [B,N,E], scores [B,M,N] -> softmax(scores) v,
                    // where scores is a pointwise function of a hole that stands for q k
    PRIM_CUMSUM,    // [A,L,B] -> the inclusive sums along L
    PRIM_TOPK,      // [A,L,B] -> int32 [A,K,B]: positions, best first, the lower on a tie
    PRIM_SCATTER,   // data [R,S], int32 rows [U], updates [U,S] -> [R,S]; updates apply in order,
                    // and one whose row is outside [0,R) is dropped

    PRIM_SCHEDULED, // one launch of a family, which replaces a root

    // Hashes hold these numbers, so new primitives come last.
    PRIM_SIZE, // a leaf: an open size, as an int64 scalar

    // Roots that yield a *selection*: an int32 vector of a count, that many positions in input 0,
    // and then unspecified values.
    PRIM_COMPACT,  // bool [N] -> [1+N]: where it is true, rising
    PRIM_SUPPRESS, // non-maximum suppression; see ir_suppress

    PRIM_ROI_POOL,   // a root; see roi_pool.h
    PRIM_RECURRENCE, // a root; see recurrence.h

    // See codes.h.
    PRIM_PACK,
    PRIM_UNPACK,
    PRIM_RESIDENT,
};

// Integer arithmetic wraps. Comparisons yield bool; the others keep their operands' dtype.
enum scalar_op {
    // Between integers it wraps. From a float it truncates and saturates, and NaN gives 0.
    // To bool it is `!= 0`. To float16 it rounds, though other float16 results need not.
    SCALAR_CAST,
    SCALAR_NEG,
    SCALAR_ABS,
    SCALAR_NOT, // bool
    // Floats only, from here to SCALAR_SIGMOID.
    SCALAR_FLOOR,
    SCALAR_CEIL,
    SCALAR_ROUND, // ties to even
    SCALAR_EXP,
    SCALAR_EXPM1,
    SCALAR_LOG,
    SCALAR_LOG1P,
    SCALAR_SQRT,
    SCALAR_ERF,
    SCALAR_SIN,
    SCALAR_COS,
    SCALAR_TANH,
    SCALAR_SIGMOID,
    // Two operands of one dtype.
    SCALAR_ADD,
    SCALAR_SUB,
    SCALAR_MUL,
    SCALAR_DIV, // integers truncate, and give 0 for a zero divisor
    SCALAR_REM, // the dividend's sign, as C's % and fmod; integers give 0 for a zero divisor
    SCALAR_POW, // exact for integers; a negative exponent gives the truncated result, 0 for base 0
    SCALAR_MIN, // NaN wins
    SCALAR_MAX, // NaN wins
    SCALAR_EQUAL,
    SCALAR_LESS,
    SCALAR_LESS_EQUAL,
    SCALAR_AND, // bool
    SCALAR_OR,  // bool
    SCALAR_XOR, // bool
    // A bool, then two operands of one dtype.
    SCALAR_SELECT,
    // Hashes hold these numbers, so later operations follow here.
    SCALAR_ATAN,     // floats
    SCALAR_COPYSIGN, // floats: the first operand with the second's sign
    // Two integers of one dtype. A shift by a negative count, or by the width or more, moves every
    // bit out.
    SCALAR_BIT_AND,
    SCALAR_BIT_OR,
    SCALAR_BIT_XOR,
    SCALAR_SHIFT_LEFT,
    SCALAR_SHIFT_RIGHT, // fills with the sign
    // A float32 and a zero point: the first rounded, plus the second, saturated to the second's
    // dtype. Ties go to even, and NaN gives the lowest code.
    SCALAR_QUANTIZE,
    // A code, a zero point and a scale: (code - zero point) * scale, in the scale's dtype.
    SCALAR_DEQUANTIZE,
    // Only passes make the rest, and never of constants.
    SCALAR_MULTIPLY_ADD, // float32: a * b + c, which may or may not round the product
    SCALAR_LOOK_UP,      // see ir_look_up
    SCALAR_OP_COUNT,
};

// `real` where the dtype is a float, else `integer`.
union scalar {
    double real;
    int64_t integer;
};

// Input axis d is read at start[d] + step[d] * (the output's index on axis from[d]), or at
// start[d] alone where from[d] is -1. No output axis is named twice; unnamed ones broadcast.
struct strided_map {
    int from[MAX_RANK];
    struct size start[MAX_RANK];
    int64_t step[MAX_RANK];
};

// Data axis d is read at the output's index on axis from[d], or, where from[d] is -1, at the next
// of the index inputs. Any index outside [0, extent), a negative one too, reads as zero.
struct gather_map {
    int from[MAX_RANK];
};

// Height first, then width.
struct window {
    int64_t size[2], stride[2], dilation[2];
    struct size pad_before[2], pad_after[2];
};

enum pool_kind {
    POOL_MAX,            // over the taps inside the input; the dtype's lowest value for none
    POOL_AVERAGE,        // divided by the count of taps inside the input
    POOL_AVERAGE_PADDED, // divided by the count of taps inside the input or its padding
};

enum conv_method { METHOD_ANY, METHOD_DIRECT, METHOD_GEMM, METHOD_WINOGRAD };

// With ONNX's default activations. The GRU is the one with `linear_before_reset`.
enum cell_kind { CELL_RNN, CELL_GRU, CELL_LSTM };

// How codes lie in a word, the first lowest.
struct fields {
    int bits;   // 4 or 8
    bool flips; // each has its top bit inverted, which makes an unsigned code a signed one
};

// How a convolution or a matrix product takes quantised operands.
enum encoding_kind {
    ENCODING_NONE,
    // Input 1 is a SCALAR_DEQUANTIZE of resident codes, for the kernel's loads to evaluate.
    ENCODING_WEIGHTS,
    // Both are floats that hold whole numbers, with sums that are exact in single precision.
    ENCODING_WHOLE,
    // Each element of both is a word of bytes along the depth, as base/dots.h describes. A term is
    // two words' dot product, and the result is int32. A convolution that reaches into its padding
    // has the word that it reads there as input 2.
    ENCODING_WORDS,
};

struct encoding {
    enum encoding_kind kind;
    int bits, block; // of the weights' codes, and how many along the depth share a scale; 0 for all
};

// Where the elements of a weight lie, until they are wanted.
struct stored {
    const struct source *source;
    int64_t offset;
};

// An operator of the document, for messages and for `fuse: false`.
struct origin {
    const char *op, *name;
    bool is_continuous; // so what it compares is no step; see passes/halves.h
    int number;         // in the document
    int place;          // among the document's own nodes, of the one that it is or lies in
};

// What a walk of the graph reads comes first, so that it meets few cache lines.
struct node {
    struct node **inputs;
    int input_count;
    int id;    // its place in graph->nodes
    int users; // input slots of live nodes and graph outputs that name it; set by graph_sort
    enum primitive primitive;
    enum dtype dtype;
    bool is_constant;   // depends on no input, hole or open size, so the host can compute it
    bool ends_operator; // is an output of its operator
    bool prepares;      // only packs or copies an operand for a root
    bool is_power;      // may pass a half's range where its operands do not; see passes/halves.h
    const struct origin *origin;
    // Dense, in the node's dtype: a weight's bytes, or what fold_value has kept.
    const void *data;
    struct extents shape;
    struct encoding encoding; // of a root
    union {
        struct {
            int input_index;
            struct size input_start; // of a piece, in elements; see codegen/batch_pieces.h
        };
        struct fields fields;
        struct stored stored; // a weight without `data`
        union scalar literal;
        enum scalar_op op;
        struct strided_map strided;
        struct size pad_before[MAX_RANK];
        struct size size;
        int concat_axis;
        struct gather_map gather;
        struct {
            enum scalar_op op; // ADD, MUL, MIN or MAX
            unsigned axes;     // bit d for axis d
        } reduce;
        struct {
            struct window window;
            enum pool_kind kind;
        } pool;
        struct {
            struct window window;
            int64_t groups;
            enum conv_method method;
        } conv;
        bool zeroes_nan_rows; // attention: a row whose softmax is NaN gives zeros
        bool is_fourier;      // product: a step of a Fourier transform; see passes/halves.h
        bool topk_largest;    // NaN counts as larger than any number
        struct {
            bool combines;     // false: an update replaces the element
            enum scalar_op op; // ADD, MUL, MIN or MAX
        } scatter;
        struct {
            struct size most; // boxes that a class may keep, whatever its limit
            bool is_centred;  // a box is a centre and two sides, and not two corners
        } suppress;
        enum cell_kind cell;
        const struct stage *stage;
    };
};

// As in a plan's port.
struct port_traits {
    unsigned open_axes;
    const char *axis_names[MAX_RANK];
    bool is_state;
    int partner, append_axis;
};

struct port {
    const char *name;
    struct node *node;
    struct port_traits traits;
};

typedef LIST(struct node *) node_list;

struct graph {
    struct arena *arena;
    struct error *error;         // where builders report
    const struct origin *origin; // given to new nodes
    struct sizes *sizes;         // NULL where every shape is fixed
    struct control *control;     // while it is built; NULL until a run has more to do than launch
    struct flow *flow; // what that has become; its blocks then have all the nodes but the ports
    node_list nodes;   // inputs before their users
    LIST(struct port) inputs, outputs;
};

static inline struct size node_count(const struct node *node)
{
    return extents_count(&node->shape);
}

// For costs. A constant's is exact.
static inline int64_t typical_count(const struct node *node)
{
    return size_typical(node_count(node));
}

static inline bool has_words(const struct node *root)
{
    return root->encoding.kind == ENCODING_WORDS;
}

static inline bool node_is_root(const struct node *node)
{
    return (node->primitive >= PRIM_POOL && node->primitive <= PRIM_SCATTER) ||
           node->primitive == PRIM_COMPACT || node->primitive == PRIM_SUPPRESS ||
           node->primitive == PRIM_ROI_POOL || node->primitive == PRIM_RECURRENCE;
}

// Drops dead nodes, and numbers the rest in an order that depends on structure alone: the graph's
// inputs, then depth first from its outputs. Passes edit `inputs` in place and then call this.
void graph_sort(struct graph *graph);
