// What a Resize does to each axis, and where along it each output lies in the input.
#pragma once

#include "ops/lowerings.h"

// One axis. The scale is a ratio, which keeps positions exact where sizes are given.
struct stretch {
    struct size in, out;
    double numerator, denominator; // 0 where the ratio is that of two open extents
    struct node *crop;             // the start and the end that `roi` gives it, or NULL
};

// Fills in MAX_RANK of them.
bool read_stretches(struct call *call, const struct extents *shape, struct stretch *stretches);
bool transforms_by(const struct call *call, const char *mode);

static inline bool is_unchanged(const struct stretch *stretch)
{
    return stretch->numerator == stretch->denominator && stretch->denominator != 0 &&
           !stretch->crop;
}

// Positions may lie outside the input. These are for a cropped axis, and the others for any other.
struct node *cropped_positions(struct call *call, const struct stretch *stretch);

// Whether an output's position follows from its number alone, and so can be tabled for all sizes.
bool has_table(const struct call *call, const struct stretch *stretch);
// A constant, for as many outputs as there can be.
struct node *tabled_positions(struct call *call, const struct stretch *stretch, enum dtype dtype);
// The part of a table that the output needs.
struct node *first_entries(struct graph *graph, const struct stretch *stretch, struct node *table);

// Of int64, for the device, whose floats would round a position.
struct fraction {
    struct node *top, *bottom;
};
struct fraction exact_positions(struct call *call, const struct stretch *stretch);
