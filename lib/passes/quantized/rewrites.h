// The steps of encode_quantized. Each is given every node in turn, with its inputs already
// replaced, and returns it, another with its value, or NULL after an error.
#pragma once

#include "base/dots.h"
#include "passes/quantized/coded.h"

struct rewriter {
    struct graph *graph;
    struct word_form form;
    struct node **twins; // by id, for with_dot_signs
    int count;           // of the nodes that the step began with
};

// activations.c
// Quantises before a concat, so that its parts are bytes, and not at all what has those codes.
struct node *simpler_quantize(struct rewriter *rewriter, struct node *node);
// Gives activations the sign that the target's dot products take, from where they are made.
struct node *with_dot_signs(struct rewriter *rewriter, struct node *node);

// integers.c
// A convolution or product of bytes, as exact sums.
struct node *with_integer_sums(struct rewriter *rewriter, struct node *node);

// weights.c
// Has any other reader of quantised constants decode them.
struct node *with_small_weights(struct rewriter *rewriter, struct node *node);
// Input 1 of a convolution or a product, from codes that lie as a kernel's vectors take them.
struct node *decoded_weights(struct graph *graph, const struct node *root, struct coded weights,
                             struct encoding *encoding);
