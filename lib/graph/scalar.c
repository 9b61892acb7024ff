#include "graph/scalar.h"

#include <math.h>
#include <string.h>

static double negate(double x)
{
    return -x;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

enum { REAL = 1, WHOLE = 2, TRUTH = 4, NUMBER = REAL | WHOLE, ALL = NUMBER | TRUTH };

static const struct {
    const char *name;
    int arity;
    unsigned takes;
    double (*unary)(double);
    bool is_transcendental;
} ops[SCALAR_OP_COUNT] = {
    [SCALAR_CAST] = {"cast", 1, ALL, NULL, false},
    [SCALAR_NEG] = {"neg", 1, NUMBER, negate, false},
    [SCALAR_ABS] = {"abs", 1, NUMBER, fabs, false},
    [SCALAR_NOT] = {"not", 1, TRUTH, NULL, false},
    [SCALAR_FLOOR] = {"floor", 1, REAL, floor, false},
    [SCALAR_CEIL] = {"ceil", 1, REAL, ceil, false},
    [SCALAR_ROUND] = {"round", 1, REAL, rint, false},
    [SCALAR_EXP] = {"exp", 1, REAL, exp, true},
    [SCALAR_EXPM1] = {"expm1", 1, REAL, expm1, true},
    [SCALAR_LOG] = {"log", 1, REAL, log, true},
    [SCALAR_LOG1P] = {"log1p", 1, REAL, log1p, true},
    [SCALAR_SQRT] = {"sqrt", 1, REAL, sqrt, false},
    [SCALAR_ERF] = {"erf", 1, REAL, erf, true},
    [SCALAR_SIN] = {"sin", 1, REAL, sin, true},
    [SCALAR_COS] = {"cos", 1, REAL, cos, true},
    [SCALAR_TANH] = {"tanh", 1, REAL, tanh, true},
    [SCALAR_SIGMOID] = {"sigmoid", 1, REAL, sigmoid, true},
    [SCALAR_ADD] = {"add", 2, NUMBER, NULL, false},
    [SCALAR_SUB] = {"sub", 2, NUMBER, NULL, false},
    [SCALAR_MUL] = {"mul", 2, NUMBER, NULL, false},
    [SCALAR_DIV] = {"div", 2, NUMBER, NULL, false},
    [SCALAR_REM] = {"rem", 2, NUMBER, NULL, false},
    [SCALAR_POW] = {"pow", 2, NUMBER, NULL, false},
    [SCALAR_MIN] = {"min", 2, ALL, NULL, false},
    [SCALAR_MAX] = {"max", 2, ALL, NULL, false},
    [SCALAR_EQUAL] = {"equal", 2, ALL, NULL, false},
    [SCALAR_LESS] = {"less", 2, ALL, NULL, false},
    [SCALAR_LESS_EQUAL] = {"less_equal", 2, ALL, NULL, false},
    [SCALAR_AND] = {"and", 2, TRUTH, NULL, false},
    [SCALAR_OR] = {"or", 2, TRUTH, NULL, false},
    [SCALAR_XOR] = {"xor", 2, TRUTH, NULL, false},
    [SCALAR_SELECT] = {"select", 3, ALL, NULL, false},
    [SCALAR_ATAN] = {"atan", 1, REAL, atan, true},
    [SCALAR_COPYSIGN] = {"copysign", 2, REAL, NULL, false},
    [SCALAR_BIT_AND] = {"bit_and", 2, WHOLE, NULL, false},
    [SCALAR_BIT_OR] = {"bit_or", 2, WHOLE, NULL, false},
    [SCALAR_BIT_XOR] = {"bit_xor", 2, WHOLE, NULL, false},
    [SCALAR_SHIFT_LEFT] = {"shift_left", 2, WHOLE, NULL, false},
    [SCALAR_SHIFT_RIGHT] = {"shift_right", 2, WHOLE, NULL, false},
    [SCALAR_QUANTIZE] = {"quantize", 2, 0, NULL, false},
    [SCALAR_DEQUANTIZE] = {"dequantize", 3, 0, NULL, false},
    [SCALAR_MULTIPLY_ADD] = {"multiply_add", 3, 0, NULL, false},
    [SCALAR_LOOK_UP] = {"look_up", 2, 0, NULL, false},
};

static const struct {
    int64_t lowest, highest;
} ranges[DTYPE_COUNT] = {
    [DTYPE_I8] = {INT8_MIN, INT8_MAX},    [DTYPE_U8] = {0, UINT8_MAX},
    [DTYPE_I16] = {INT16_MIN, INT16_MAX}, [DTYPE_I32] = {INT32_MIN, INT32_MAX},
    [DTYPE_I64] = {INT64_MIN, INT64_MAX}, [DTYPE_BOOL] = {0, 1},
    [DTYPE_U16] = {0, UINT16_MAX},        [DTYPE_U32] = {0, UINT32_MAX},
};

static union scalar real(double value)
{
    return (union scalar){.real = value};
}

static union scalar integer(int64_t value)
{
    return (union scalar){.integer = value};
}

const char *scalar_op_name(enum scalar_op op)
{
    return ops[op].name;
}

int scalar_op_arity(enum scalar_op op)
{
    return ops[op].arity;
}

bool scalar_op_takes(enum scalar_op op, enum dtype dtype)
{
    return ops[op].takes & (dtype_is_float(dtype) ? REAL : dtype == DTYPE_BOOL ? TRUTH : WHOLE);
}

bool scalar_op_is_transcendental(enum scalar_op op)
{
    return ops[op].is_transcendental;
}

bool scalar_op_compares(enum scalar_op op)
{
    return op == SCALAR_EQUAL || op == SCALAR_LESS || op == SCALAR_LESS_EQUAL;
}

static int64_t saturate(double value, enum dtype dtype)
{
    if (isnan(value))
        return 0;
    if (value <= (double)ranges[dtype].lowest)
        return ranges[dtype].lowest;
    return value >= (double)ranges[dtype].highest ? ranges[dtype].highest : (int64_t)value;
}

// Rounds or wraps a value to what the dtype can hold.
static union scalar narrow(union scalar value, enum dtype dtype)
{
    union scalar cell;
    scalar_store(&cell, dtype, 0, value);
    return scalar_load(&cell, dtype, 0);
}

union scalar scalar_cast(union scalar value, enum dtype from, enum dtype to)
{
    if (dtype_is_float(from) == dtype_is_float(to))
        return narrow(value, to);
    if (dtype_is_float(from))
        return integer(to == DTYPE_BOOL ? value.real != 0 : saturate(value.real, to));
    // By way of a double, a large integer would be rounded twice.
    if (to == DTYPE_F32)
        return real((float)value.integer);
    return narrow(real((double)value.integer), to);
}

static union scalar apply_to_reals(enum scalar_op op, double a, double b)
{
    switch (op) {
    case SCALAR_ADD:
        return real(a + b);
    case SCALAR_SUB:
        return real(a - b);
    case SCALAR_MUL:
        return real(a * b);
    case SCALAR_DIV:
        return real(a / b);
    case SCALAR_REM:
        return real(fmod(a, b));
    case SCALAR_POW:
        return real(pow(a, b));
    case SCALAR_COPYSIGN:
        return real(copysign(a, b));
    case SCALAR_MIN:
        return real(a < b || isnan(a) ? a : b);
    case SCALAR_MAX:
        return real(a > b || isnan(a) ? a : b);
    case SCALAR_EQUAL:
        return integer(a == b);
    case SCALAR_LESS:
        return integer(a < b);
    case SCALAR_LESS_EQUAL:
        return integer(a <= b);
    default:
        return real(ops[op].unary(a));
    }
}

static int64_t wrapping_negate(int64_t a)
{
    return (int64_t)(0 - (uint64_t)a);
}

static int64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t power = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        if (bits & 1)
            power *= square;
    return (int64_t)power;
}

static int64_t integer_quotient(int64_t a, int64_t b)
{
    if (b == -1)
        return wrapping_negate(a);
    return b ? a / b : 0;
}

static int64_t apply_to_integers(enum scalar_op op, int64_t a, int64_t b)
{
    switch (op) {
    case SCALAR_NEG:
        return wrapping_negate(a);
    case SCALAR_ABS:
        return a < 0 ? wrapping_negate(a) : a;
    case SCALAR_NOT:
        return !a;
    case SCALAR_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case SCALAR_SUB:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case SCALAR_MUL:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case SCALAR_DIV:
        return integer_quotient(a, b);
    case SCALAR_REM:
        return b == 0 || b == -1 ? 0 : a % b;
    case SCALAR_POW:
        return integer_power(a, b);
    case SCALAR_MIN:
        return a < b ? a : b;
    case SCALAR_MAX:
        return a > b ? a : b;
    case SCALAR_EQUAL:
        return a == b;
    case SCALAR_LESS:
        return a < b;
    case SCALAR_LESS_EQUAL:
        return a <= b;
    case SCALAR_AND:
    case SCALAR_BIT_AND:
        return a & b;
    case SCALAR_OR:
    case SCALAR_BIT_OR:
        return a | b;
    case SCALAR_XOR:
    case SCALAR_BIT_XOR:
        return a ^ b;
    case SCALAR_SHIFT_LEFT:
        return (uint64_t)b < 64 ? (int64_t)((uint64_t)a << b) : 0;
    case SCALAR_SHIFT_RIGHT:
        return a >> ((uint64_t)b < 64 ? b : 63);
    default:
        return a;
    }
}

union scalar scalar_apply(enum scalar_op op, enum dtype dtype, union scalar a, union scalar b)
{
    if (dtype_is_float(dtype))
        return apply_to_reals(op, a.real, b.real);
    return integer(apply_to_integers(op, a.integer, b.integer));
}

union scalar scalar_evaluate(enum scalar_op op, enum dtype first, enum dtype result,
                             const union scalar *operands)
{
    switch (op) {
    case SCALAR_CAST:
        return scalar_cast(operands[0], first, result);
    case SCALAR_SELECT:
        return operands[operands[0].integer ? 1 : 2];
    case SCALAR_QUANTIZE:
        return integer(
            isnan(operands[0].real)
                ? ranges[result].lowest
                : saturate(rint(operands[0].real) + (double)operands[1].integer, result));
    case SCALAR_DEQUANTIZE: {
        union scalar steps = narrow(integer(operands[0].integer - operands[1].integer), DTYPE_I32);
        return scalar_apply(SCALAR_MUL, result, scalar_cast(steps, DTYPE_I32, result), operands[2]);
    }
    default:
        return scalar_apply(op, first, operands[0], operands[1]);
    }
}

union scalar scalar_identity(enum scalar_op op, enum dtype dtype)
{
    if (op == SCALAR_ADD || op == SCALAR_MUL)
        return scalar_cast(integer(op == SCALAR_MUL), DTYPE_I64, dtype);
    if (dtype_is_float(dtype))
        return real(op == SCALAR_MIN ? INFINITY : -INFINITY);
    return integer(op == SCALAR_MIN ? ranges[dtype].highest : ranges[dtype].lowest);
}

#define READ(type)                                                                                 \
    (*(type *)memcpy(&(type){0}, bytes + index * (int64_t)sizeof(type), sizeof(type)))
#define WRITE(type, x)                                                                             \
    memcpy(bytes + index * (int64_t)sizeof(type), &(type){(type)(x)}, sizeof(type))

union scalar scalar_load(const void *data, enum dtype dtype, int64_t index)
{
    const char *bytes = data;
    switch (dtype) {
    case DTYPE_F32:
        return real(READ(float));
    case DTYPE_F16:
        return real(half_to_float(READ(uint16_t)));
    case DTYPE_F64:
        return real(READ(double));
    case DTYPE_I8:
        return integer(READ(int8_t));
    case DTYPE_U8:
        return integer(READ(uint8_t));
    case DTYPE_I16:
        return integer(READ(int16_t));
    case DTYPE_U16:
        return integer(READ(uint16_t));
    case DTYPE_I32:
        return integer(READ(int32_t));
    case DTYPE_U32:
        return integer(READ(uint32_t));
    case DTYPE_I64:
        return integer(READ(int64_t));
    default:
        return integer(READ(uint8_t) != 0);
    }
}

void scalar_store(void *data, enum dtype dtype, int64_t index, union scalar value)
{
    char *bytes = data;
    switch (dtype) {
    case DTYPE_F32:
        WRITE(float, value.real);
        break;
    case DTYPE_F16:
        WRITE(uint16_t, half_from_double(value.real));
        break;
    case DTYPE_F64:
        WRITE(double, value.real);
        break;
    case DTYPE_I8:
    case DTYPE_U8:
        WRITE(uint8_t, value.integer);
        break;
    case DTYPE_I16:
    case DTYPE_U16:
        WRITE(uint16_t, value.integer);
        break;
    case DTYPE_I32:
    case DTYPE_U32:
        WRITE(uint32_t, value.integer);
        break;
    case DTYPE_I64:
        WRITE(int64_t, value.integer);
        break;
    default:
        WRITE(uint8_t, value.integer != 0);
    }
}
