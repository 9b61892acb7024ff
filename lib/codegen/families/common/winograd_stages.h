// Winograd's method as three launches, for GPUs: these two transforms, and between them a family's
// own batch of products, [positions, tiles, channels] by [positions, channels, outputs].
#pragma once

#include "codegen/families/common/winograd.h"

// stage->step.
enum { WINOGRAD_PRODUCT, WINOGRAD_INPUT, WINOGRAD_OUTPUT };

// False where the tensors between the launches would be too large.
bool winograd_stages_fit(const struct sliding *conv, int tile);

// [positions, tiles, channels].
struct node *winograd_input_stage(struct graph *graph, const struct problem *problem,
                                  const struct schedule *schedule, int tile);
// Takes the stage of products, [positions, tiles, outputs], and has the root's value. That stage's
// second operand must be the weights, as [positions, panels, channels or more, panel_width].
struct node *winograd_output_stage(struct graph *graph, const struct problem *problem,
                                   const struct schedule *schedule, struct node *products);

// Writes either transform. The family must have a parameter named "tile". An item takes up to
// `lanes` channels.
void winograd_write_stage(struct writer *writer, const struct node *node, int tile, int lanes,
                          int64_t panel_width);
