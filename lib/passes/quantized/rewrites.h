// The steps of encode_quantized. Each is given every node in turn, with its inputs already
// replaced, and returns it, another with its value, or NULL after an error.
#pragma once

#include "base/dots.h"
#include "base/table.h"
#include "passes/quantized/coded.h"

struct rewriter {
    struct graph *graph;
    struct word_form form;
    struct arena *scratch;
    struct table notes; // what a step has learnt of the nodes so far
};

// NULL where none has been set.
static inline void *note_of(const struct rewriter *rewriter, const struct node *node)
{
    return table_get(&rewriter->notes, &node->id, sizeof node->id);
}

static inline void set_note(struct rewriter *rewriter, const struct node *node, void *note)
{
    table_put(&rewriter->notes, &node->id, sizeof node->id, note);
}

// As lowering leaves it: the steps are a value over a scale.
static inline bool quantizes_a_quotient(const struct node *node)
{
    return !node->is_constant && node_applies(node, SCALAR_QUANTIZE) &&
           node_applies(node->inputs[0], SCALAR_DIV);
}

// activations.c
// Quantises before a concat, so that its parts are bytes, and not at all what has those codes.
struct node *quantized_early(struct rewriter *rewriter, struct node *node);
// Gives activations the sign that the target's dot products take, from where they are made.
struct node *with_dot_signs(struct rewriter *rewriter, struct node *node);

// integers.c
// A convolution or product of bytes, as exact sums.
struct node *with_integer_sums(struct rewriter *rewriter, struct node *node);

// lookups.c
struct node *looked_up(struct rewriter *rewriter, struct node *node);

// requantize.c
struct node *without_division(struct rewriter *rewriter, struct node *node);

// weights.c
// Has any other reader of quantised constants decode them.
struct node *with_small_weights(struct rewriter *rewriter, struct node *node);
// Input 1 of a convolution or a product, from codes that lie as a kernel's vectors take them.
struct node *decoded_weights(struct graph *graph, const struct node *root, struct coded weights,
                             struct encoding *encoding);
