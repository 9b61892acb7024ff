// Builds PRIM_ROI_POOL, in the manner of build.h.
#pragma once

#include "graph/build.h"

// Pools bins of boxes, whose number of samples is known only at run time.
//
// `x` is [N,H,W,C], float32 or float64, and int32 `images` [R] says which of them each box is in.
// `rows` [R,OH,3] and `columns` [R,OW,3] give each bin's origin, step and count on that axis:
// sample i lies at origin + (i + 0.5) * step. The caller bounds the counts.
//
// A sample has four terms, the pixels round it times their bilinear weights. Up to a pixel outside
// the image it moves to the edge; further out, or in no image, its terms are 0. `op`, ADD or MAX,
// combines all the terms of a bin into the result [R,OH,OW,C].
struct node *ir_roi_pool(struct graph *graph, enum scalar_op op, struct node *x,
                         struct node *images, struct node *rows, struct node *columns);
