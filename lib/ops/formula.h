// Pointwise expressions, written as text.
//
// A formula has C's operators ?: || && == != < <= > >= + - * / ! with C's precedence, numbers,
// `inf`, and the scalar operations of ir.h as functions: max(x, 0). A name is a binding, or else an
// input or attribute of the call. A number or attribute takes the dtype of the operand beside it.
// Definitions may come first: e = exp(x); e + 1 / e.
#pragma once

#include "ops/call.h"

struct term {
    const char *name;
    struct node *node; // where it is NULL, so is the result
};

struct node *formula(struct call *call, const char *text, const struct term *bindings, int count);

// FORMULA(call, "x - mean", {"mean", node})
#define FORMULA(call, text, ...)                                                                   \
    formula(call, text, (struct term[]){__VA_ARGS__}, (int)COUNT_OF(((struct term[]){__VA_ARGS__})))

// Float16 as float32, and any other dtype as it is.
struct node *widened(struct call *call, struct node *x);
