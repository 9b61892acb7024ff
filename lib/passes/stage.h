// What fusion needs to know of a scheduled node: how its kernel reads and writes.
#pragma once

#include "base/dtype.h"

// With this many outputs for each input channel, a product has more to reuse than a depthwise
// kernel.
enum { PRODUCT_MULTIPLIER = 8 };

struct problem {
    const struct target *target;
    const struct node *root;
    // A root that the family may compute in the same kernel, or NULL. Input 0 of `root` is a
    // pointwise function of it, and nothing else reads either. Offered for a depthwise convolution
    // or a pool before a 1x1 convolution, and for a 1x1 convolution before a depthwise one.
    const struct node *inner;
    bool half;      // multiplicands and stored tensors may be half
    bool half_sums; // and short runs of a sum, on a target that has half arithmetic
    // Of a model with open sizes, or NULL. All its plans share their weights, so `winograd_tile`
    // then settles the packing of a convolution: the side of Winograd's tile, or 0 for another
    // method.
    struct sizes *sizes;
    int winograd_tile;
    // Where a family has made this problem for itself, the stage that it serves; else NULL. Its
    // launches count as that stage's, since no schedule is ever asked for it.
    const struct stage *owner;
    bool is_in_token; // chained, in a graph whose roots are mostly products of a few rows
    bool is_unfused;  // its kernel may take in no other operator
};

enum operand_use {
    // Read through writer_load, or through writer_plain where that holds. Fusion may fold views
    // and producers into it, as its cost rule allows.
    OPERAND_ANY,
    // In memory, with a last axis of unit stride, and so always plain along that axis.
    OPERAND_PLAIN,
    // In memory, row-major and aligned, and so always plain in any view.
    OPERAND_DENSE,
    // A constant of shape [height, width, 4], read through writer_image.
    OPERAND_IMAGE,
    // A pointwise function of a hole, read through writer_load.
    OPERAND_INLINE,
};

// How a float operand is kept in memory.
enum operand_storage {
    STORAGE_ANY,    // half where the problem allows it and no other reader objects
    STORAGE_SINGLE, // these two bind only plain, dense and image operands
    STORAGE_HALF,
};

// Only by a fall-back, so that fusion need not weigh what the loads cost.
enum { RARELY_READ = -1 };

struct operand_policy {
    enum operand_use use;
    enum operand_storage storage;
    int reads; // about how often the kernel loads each element, or RARELY_READ; 0 counts as 1
};

enum { MAX_OPERANDS = 8 };

struct stage {
    const struct problem *problem;
    const struct schedule *schedule;
    int step; // the family's own number for this launch
    // Its result is for a later launch of the same root: it takes no consumers, is stored
    // row-major as that launch asks, and does not count as a fused kernel.
    bool is_partial;
    // The kernel reads back what it stored, so it takes no consumers and is stored row-major. A
    // later launch of the same root may update it.
    bool in_place;
    struct operand_policy operands[MAX_OPERANDS];
};
