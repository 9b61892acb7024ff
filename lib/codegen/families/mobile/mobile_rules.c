// Methods and tiles for each generation of Mali, Adreno and Intel. They follow the published
// libraries of those GPUs, and are not measured.
#include "codegen/families/common/weight_image.h"
#include "codegen/families/common/winograd_stages.h"
#include "codegen/families/mobile/mobile_tile.h"

enum { BUSY_ITEMS_PER_UNIT = 128 };

bool is_mobile_target(const struct target *target)
{
    return target->kind == TARGET_MALI || target->kind == TARGET_ADRENO ||
           target->kind == TARGET_INTEL;
}

static bool suits_direct(const struct target *target, const struct sliding *conv)
{
    int model = target_model(target);
    bool is_early = target->kind == TARGET_MALI &&
                    (target->generation == MALI_MIDGARD || model == 71 || model == 72);
    int64_t side = min64(conv->window.size[0], conv->window.size[1]);
    bool is_large =
        conv->channels.literal >= 16 && size_typical(size_mul(conv->in[0], conv->in[1])) >= 32 * 32;
    return (conv->channels.literal <= 4 && sliding_taps(conv) > 1) || conv->outputs.literal <= 8 ||
           (target->kind != TARGET_INTEL && is_large && side >= (is_early ? 7 : 5));
}

enum conv_method mobile_method(const struct problem *problem)
{
    const struct node *root = problem->root;
    struct sliding conv = sliding_sizes(root);
    if (root->primitive != PRIM_CONV || conv.window.dilation[0] > 1 || conv.window.dilation[1] > 1)
        return METHOD_GEMM;
    if (winograd_applies(problem, &conv) && winograd_stages_fit(&conv, 2) &&
        root->inputs[1]->is_constant && conv.channels.literal > 8 && conv.outputs.literal > 8)
        return METHOD_WINOGRAD;
    return suits_direct(problem->target, &conv) ? METHOD_DIRECT : METHOD_GEMM;
}

static bool offers_subgroups(const struct mobile_product *product)
{
    return product->allows_subgroups && mobile_has_subgroups(product->problem->target);
}

// A row of the image for each panel.
bool mobile_packs_image(const struct mobile_product *product)
{
    const struct layer *layer = &product->layer;
    struct packing packing = mobile_packing(layer);
    int64_t width = packing.panel_width.literal;
    return layer->weights->is_constant && width >= 4 &&
           weight_image_fits(product->problem,
                             layer->parts.literal * ceil_div(layer->outputs.literal, width),
                             layer_taps(layer) * packing.tap_depth.literal * width / 4);
}

static bool fits_image(const struct mobile_product *product, const int *values)
{
    return values[MOBILE_N0] >= 4 && !values[MOBILE_SUBGROUP] && mobile_packs_image(product);
}

static void set_tile(const struct mobile_product *product, struct mobile_tile tile, int *values)
{
    const struct sliding *sizes = &product->sizes;
    const struct target *target = product->problem->target;
    values[MOBILE_M0] = (int)min64(tile.m0, size_typical(sliding_rows(sizes)));
    values[MOBILE_N0] = vector_width_for(size_typical(sizes->outputs), tile.n0);
    values[MOBILE_K0] = vector_width_for(size_typical(sizes->channels), tile.k0);
    values[MOBILE_ITEMS] =
        (int)min64(target->kind == TARGET_ADRENO ? 128 : 64, target->max_group_size);
    values[MOBILE_SUBGROUP] = false;
    values[MOBILE_IMAGE] =
        fits_image(product, values) && weight_image_pays(target, sizes->outputs.literal);
}

static void set_subgroup_tile(const struct mobile_product *product, int m0, int n0, int *values)
{
    values[MOBILE_M0] = row_block(sliding_rows(&product->sizes), m0);
    values[MOBILE_N0] =
        vector_width_for(ceil_div(size_typical(product->sizes.outputs), SUBGROUP_ITEMS), n0);
    values[MOBILE_K0] = values[MOBILE_ITEMS] = SUBGROUP_ITEMS;
    values[MOBILE_SUBGROUP] = true;
    values[MOBILE_IMAGE] = false;
}

static int64_t item_count(const struct sliding *sizes, const int *values)
{
    return size_typical(sliding_parts(sizes)) *
           ceil_div(size_typical(sliding_rows(sizes)), values[MOBILE_M0]) *
           ceil_div(size_typical(sizes->outputs), values[MOBILE_N0]);
}

// An item's columns lie in one panel, and its blocks of channels in one tap.
static bool accepts_packing(const struct layer *layer, const int *values)
{
    struct packing packing = mobile_packing(layer);
    return !layer->weights->is_constant || (packing.panel_width.literal % values[MOBILE_N0] == 0 &&
                                            packing.tap_depth.literal % values[MOBILE_K0] == 0);
}

static bool is_legal(const struct mobile_product *product, const int *values)
{
    const struct sliding *sizes = &product->sizes;
    int64_t span = (int64_t)values[MOBILE_N0] * (values[MOBILE_SUBGROUP] ? SUBGROUP_ITEMS : 1);
    struct packing packing = mobile_packing(&product->layer);
    struct size columns =
        size_mul(sliding_parts(sizes),
                 size_round_up(size_round_up(sizes->outputs, packing.panel_width), span));
    struct size depth =
        size_mul(sliding_taps(sizes), size_round_up(packing.tap_depth, values[MOBILE_K0]));
    return accepts_packing(&product->layer, values) &&
           decide_at_most(size_mul(columns, depth), INT32_MAX - 1) &&
           decide_at_most(size_mul(columns, sliding_rows(sizes)), INT32_MAX - 1);
}

bool mobile_pick(const struct family *family, const struct mobile_product *product,
                 struct schedule *schedule)
{
    const struct target *target = product->problem->target;
    const struct sliding *sizes = &product->sizes;
    *schedule = (struct schedule){.family = family};
    int *values = schedule->values;
    values[MOBILE_HALF_MATH] = product->layer.half && target->has_fp16;
    if (product->allows_subgroups && mobile_prefers_subgroups(&product->layer))
        set_subgroup_tile(product, 8, SUBGROUP_COLUMNS, values);
    else
        set_tile(product, mobile_generation_tile(target, values[MOBILE_HALF_MATH]), values);
    while (values[MOBILE_M0] > 1 &&
           item_count(sizes, values) < (int64_t)target->compute_units * BUSY_ITEMS_PER_UNIT)
        values[MOBILE_M0] /= 2;
    return is_legal(product, values);
}

struct variants {
    const struct schedule *known;
    const struct mobile_product *product;
    struct arena *arena;
    schedule_list *schedules;
};

static void add(const struct variants *variants, struct schedule schedule)
{
    if (is_legal(variants->product, schedule.values))
        schedules_add(variants->arena, variants->schedules, variants->known, schedule);
}

static void add_changed(const struct variants *variants, int parameter, int value)
{
    struct schedule schedule = *variants->known;
    schedule.values[parameter] = value;
    add(variants, schedule);
}

static void add_tiles(const struct variants *variants)
{
    static const struct mobile_tile tiles[] = {
        {4, 4, 4}, {2, 4, 8}, {2, 8, 4}, {5, 8, 4}, {1, 4, 4}};
    static const struct mobile_tile shared[] = {{8, 2, 0}, {8, 4, 0}, {4, 1, 0}};
    struct schedule schedule = *variants->known;
    for (size_t i = 0; i < COUNT_OF(shared) && offers_subgroups(variants->product); i++) {
        set_subgroup_tile(variants->product, shared[i].m0, shared[i].n0, schedule.values);
        add(variants, schedule);
    }
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        set_tile(variants->product, tiles[i], schedule.values);
        add(variants, schedule);
    }
}

void mobile_list(const struct schedule *known, const struct mobile_product *product,
                 struct arena *arena, schedule_list *schedules)
{
    const struct target *target = product->problem->target;
    const int *values = known->values;
    struct variants variants = {known, product, arena, schedules};
    if (!is_mobile_target(target))
        return;
    for (int items = 32; !values[MOBILE_SUBGROUP] && items <= min64(256, target->max_group_size);
         items *= 2)
        add_changed(&variants, MOBILE_ITEMS, items);
    add_tiles(&variants);
    if (fits_image(product, values))
        add_changed(&variants, MOBILE_IMAGE, !values[MOBILE_IMAGE]);
    // A product of two activations may well pass the largest half.
    if (values[MOBILE_HALF_MATH] && product->problem->root->inputs[1]->is_constant)
        add_changed(&variants, MOBILE_HALF_MATH, 2);
}
