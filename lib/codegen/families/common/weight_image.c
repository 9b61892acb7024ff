#include "codegen/families/common/weight_image.h"

extern const char skeleton_weight_image[];

bool weight_image_fits(const struct problem *problem, int64_t height, int64_t width)
{
    const struct target *target = problem->target;
    return (target->kind == TARGET_MALI || target->kind == TARGET_ADRENO) && target->has_images &&
           problem->root->inputs[1]->is_constant && height <= target->max_image_height &&
           width <= target->max_image_width;
}

bool weight_image_pays(const struct target *target, int64_t outputs)
{
    if (target->kind == TARGET_MALI)
        return outputs % 4 == 0 && target->generation != MALI_MIDGARD && target_model(target) != 71;
    return target->kind == TARGET_ADRENO;
}

struct node *weight_image(struct graph *graph, struct node *packed, int64_t height)
{
    if (!packed)
        return NULL;
    return ir_reshape(graph, packed, EXTENTS(height, typical_count(packed) / height / 4, 4));
}

void weight_image_write(struct writer *writer, int operand)
{
    writer_image(writer, "WEIGHT_TEXELS", operand);
    writer_skeleton(writer, skeleton_weight_image);
}
