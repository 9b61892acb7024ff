// Carries symbolic positions through reshapes and strided maps, in both directions.
#pragma once

#include "graph/ir.h"
#include "passes/index.h"

// Axes from the outermost in memory to the innermost.
struct order {
    int axes[MAX_RANK];
};

struct strides {
    struct size of[MAX_RANK];
};

struct order order_row_major(void);
struct strides strides_in_order(const struct extents *shape, const struct order *order);

// A reshape or a strided map.
bool is_affine_view(const struct node *node);
// One that shows each element of its input exactly once, forwards: a reshape or a transpose.
bool is_one_to_one_view(const struct node *node);

// A new variable for each axis d, tagged with bit d.
struct position position_of_variables(struct index_context *context, const struct extents *shape);
bool position_equal(const struct position *a, const struct position *b, int rank);
// Sets the axes in the mask from one index that runs over all of them, in the given order.
void position_unflatten(struct index_context *context, const struct index *flat,
                        const struct extents *shape, const struct order *order, unsigned axes,
                        struct position *position);
struct position position_reshaped(struct index_context *context, const struct position *position,
                                  const struct extents *from, const struct extents *to);
// Where an affine view reads its input.
struct position position_in_input(struct index_context *context, const struct node *view,
                                  const struct position *position);
// Where a one-to-one view shows an element of its input.
struct position position_in_view(struct index_context *context, const struct node *view,
                                 const struct position *position);
