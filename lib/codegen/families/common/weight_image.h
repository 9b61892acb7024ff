// Weights in an RGBA image, which Mali and Adreno read through their texture caches.
#pragma once

#include "codegen/writer.h"

// Whether the root's weights can be an image of this size on the target.
bool weight_image_fits(const struct problem *problem, int64_t height, int64_t width);
// Whether the target's generation is known to gain by one.
bool weight_image_pays(const struct target *target, int64_t outputs);

// The packed weights in the shape of an OPERAND_IMAGE. A buffer takes that shape too wherever an
// image would fit, so that the choice between them leaves the packing as it is.
struct node *weight_image(struct graph *graph, struct node *packed, int64_t height);
// Defines READ_TEXEL(read_imagef or read_imageh, row, column).
void weight_image_write(struct writer *writer, int operand);
