// The operator table. table/table.h explains the notation of its rows.
#pragma once

#include "graph/ir.h"

enum { DEFAULT_OPSET = 21, NEWEST_OPSET = 29 };

// Sets of dtypes.
enum {
    FLOATS = 1 << DTYPE_F32 | 1 << DTYPE_F16 | 1 << DTYPE_F64,
    INDICES = 1 << DTYPE_I32 | 1 << DTYPE_I64,
    WORDS = INDICES | 1 << DTYPE_U32,
    SHORTS = 1 << DTYPE_I16 | 1 << DTYPE_U16,
    BYTES = 1 << DTYPE_I8 | 1 << DTYPE_U8,
    BOOLS = 1 << DTYPE_BOOL,
    SIGNED = FLOATS | INDICES | 1 << DTYPE_I8 | 1 << DTYPE_I16,
    INTEGERS = WORDS | SHORTS | BYTES,
    NUMBERS = FLOATS | INTEGERS,
    ANY = NUMBERS | BOOLS,
};

enum { ANY_NUMBER = -1 };

struct call;

struct onnx_operator {
    const char *name;
    int since; // the first opset in which it has the meaning implemented here
    unsigned dtypes;
    const char *inputs;
    const char *attributes;
    // One of these two. `lower` returns the first output, and puts any others in the call.
    const char *formula;
    struct node *(*lower)(struct call *call);
    int more_outputs;   // how many may follow the first, or ANY_NUMBER
    bool widens;        // float16 is computed in float32
    bool is_continuous; // it compares only to choose between formulas that meet
    bool takes_weights; // so a constant of one element does not become a literal
};

// NULL past the last.
const struct onnx_operator *operator_at(int place);

// NULL for an unknown name.
const struct onnx_operator *find_operator(const char *name);
