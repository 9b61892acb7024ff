// Methods and tiles for each generation of Mali, Adreno and Intel. They go by what those GPUs'
// compilers make of them and by their makers' guides, and have not been timed.
#include "base/drivers.h"
#include "codegen/families/common/weight_image.h"
#include "codegen/families/common/winograd_stages.h"
#include "codegen/families/mobile/mobile_tile.h"
#include "graph/query.h"

enum { BUSY_ITEMS_PER_UNIT = 128 };
// A slice has at least so many terms, and a group at most so many slices and bytes of sums.
enum { LEAST_SLICE_DEPTH = 64, MOST_SLICES = 8, MOST_SLICE_BYTES = 16 << 10 };
// Of a sum in half. A shorter run would spend more on being added up than it saves.
enum { LEAST_RUN = 16 };

struct tile {
    int m0, n0, k0;
};

bool is_mobile_target(const struct target *target)
{
    return target->kind == TARGET_MALI || target->kind == TARGET_ADRENO ||
           target->kind == TARGET_INTEL;
}

// With so few channels or outputs, a product would reuse little but what neighbouring pixels share.
static bool suits_direct(const struct node *root, const struct sliding *conv)
{
    return sliding_taps(conv) > 1 &&
           (conv->channels.literal <= (has_words(root) ? 1 : 4) || conv->outputs.literal <= 4);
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
    return suits_direct(root, &conv) ? METHOD_DIRECT : METHOD_GEMM;
}

// Mali, and Intel before Xe, multiply and add integers in two instructions. Adreno has one for 24
// bits, and Xe's compiler finds its dot product in plain C.
bool mobile_widens_bytes(const struct mobile_product *product)
{
    const struct target *target = product->problem->target;
    if (!mobile_splits_words(product) ||
        (!product->is_gemm && sliding_depth(&product->sizes).literal > WORDS_IN_A_RUN))
        return false;
    return target->kind == TARGET_MALI || is_intel_before_xe(target);
}

static bool offers_subgroups(const struct mobile_product *product)
{
    return product->is_gemm && mobile_has_subgroups(product->problem->target);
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

// Mesa reads an image's halves by way of floats.
static bool image_pays(const struct mobile_product *product, const int *values)
{
    return mobile_prefers_images(&product->layer) &&
           !(target_driver(product->problem->target)->is_mesa && values[MOBILE_HALF_MATH] == 2);
}

static void set_tile(const struct mobile_product *product, struct tile tile, int *values)
{
    const struct sliding *sizes = &product->sizes;
    const struct target *target = product->problem->target;
    values[MOBILE_M0] = (int)min64(tile.m0, size_typical(sliding_rows(sizes)));
    values[MOBILE_N0] = vector_width_for(size_typical(sizes->outputs), tile.n0);
    values[MOBILE_K0] = vector_width_for(size_typical(sizes->channels), tile.k0);
    while (product->layer.weights->is_constant &&
           mobile_packing(&product->layer).tap_depth.literal % values[MOBILE_K0] != 0)
        values[MOBILE_K0] /= 2;
    values[MOBILE_ITEMS] =
        (int)min64(target->kind == TARGET_ADRENO ? 128 : 64, target->max_group_size);
    values[MOBILE_SUBGROUP] = false;
    values[MOBILE_IMAGE] = fits_image(product, values) && image_pays(product, values);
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

static int64_t busy_items(const struct target *target)
{
    return (int64_t)target->compute_units * BUSY_ITEMS_PER_UNIT;
}

struct mobile_group mobile_group(const struct mobile_product *product, const int *values)
{
    const struct target *target = product->problem->target;
    const struct sliding *sizes = &product->sizes;
    struct mobile_group group = {values[MOBILE_ITEMS], 1};
    int64_t item_bytes =
        (int64_t)sizeof(float) * values[MOBILE_M0] * (values[MOBILE_N0] + values[MOBILE_SUBGROUP]);
    while (product->is_gemm && !sizes->channels.open && group.slices < MOST_SLICES &&
           item_count(sizes, values) * group.slices < busy_items(target)) {
        struct mobile_group more = {group.items * (values[MOBILE_SUBGROUP] ? 2 : 1),
                                    group.slices * 2};
        if (sizes->channels.literal % ((int64_t)more.slices * values[MOBILE_K0]) != 0 ||
            sliding_depth(sizes).literal / more.slices < LEAST_SLICE_DEPTH ||
            more.items % more.slices != 0 || more.items > target->max_group_size ||
            more.items * item_bytes > min64(MOST_SLICE_BYTES, target->local_bytes))
            break;
        group = more;
    }
    return group;
}

static bool sums_in_half(const struct mobile_product *product)
{
    return product->problem->half_sums && product->layer.half && product->is_gemm &&
           size_typical(product->sizes.channels) >= LEAST_RUN;
}

// An item's columns lie in one panel, and the channels whose weights it reads at once in one tap.
static bool accepts_packing(const struct layer *layer, const int *values)
{
    struct packing packing = mobile_packing(layer);
    return !layer->weights->is_constant ||
           (packing.panel_width.literal % ((int64_t)values[MOBILE_N0] * mobile_lanes(values)) ==
                0 &&
            packing.tap_depth.literal % (values[MOBILE_SUBGROUP] ? 4 : values[MOBILE_K0]) == 0);
}

static bool is_legal(const struct mobile_product *product, const int *values)
{
    const struct sliding *sizes = &product->sizes;
    int64_t span = (int64_t)values[MOBILE_N0] * mobile_lanes(values);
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

// As attention's keys are, which may be scaled on the way.
static bool right_is_transposed(const struct layer *layer)
{
    const struct node *right = layer->weights;
    if (layer->is_conv || right->is_constant)
        return false;
    while (right->primitive == PRIM_POINTWISE || right->primitive == PRIM_RESHAPE)
        right = right->inputs[right->input_count > 1 && node_shows_constant(right->inputs[0])];
    return lies_along_depth(right);
}

// Mali's are the largest that fit its 64 registers. A window takes a cursor for each row, a
// transposed right side one for each column, half sums half as many registers again, and runs of
// floats as many again.
static struct tile usual_tile(const struct mobile_product *product, int half_math)
{
    const struct target *target = product->problem->target;
    bool is_mali = target->kind == TARGET_MALI;
    bool splits_words = mobile_splits_words(product);
    if (is_mali && target->generation == MALI_MIDGARD)
        return (struct tile){2, 4, splits_words ? 1 : 4};
    // A first layer's pixels share a whole row of its window, one channel at a time.
    bool is_first = product->sizes.channels.literal <= 4 &&
                    product->sizes.window.size[1] <= MOST_SHARED_COLUMNS;
    if (!product->is_gemm)
        return (struct tile){is_mali ? 3 : 4, 8, is_first || splits_words ? 1 : 4};
    if (splits_words)
        return (struct tile){4, mobile_widens_bytes(product) ? 4 : 8, 1};
    if (!is_mali)
        return (struct tile){4, 8, 4};
    if (right_is_transposed(&product->layer))
        return half_math == 1 ? (struct tile){3, 4, 8} : (struct tile){4, 4, 4};
    // Halves that are not aligned to a vector are loaded one by one, each into a register.
    bool is_aligned = !product->sizes.channels.open && product->sizes.channels.literal % 8 == 0;
    if (half_math)
        return (struct tile){half_math == 2 ? 2 : 3, 8, is_aligned ? 8 : 4};
    // A loop of one trip is merged with the requantising, whose constants then crowd the sums.
    bool is_short =
        product->layer.encoding == ENCODING_WORDS && size_typical(product->sizes.channels) < 8;
    return sliding_is_pointwise(&product->sizes) && !is_short ? (struct tile){3, 8, 4}
                                                              : (struct tile){4, 4, 4};
}

// Padding keeps each row's coordinates in registers too, and runs of floats a second set of sums.
static int usual_subgroup_rows(const struct mobile_product *product)
{
    return (sliding_is_padded(&product->sizes) ? 7 : 8) - 2 * mobile_widens_bytes(product);
}

bool mobile_pick(const struct family *family, const struct mobile_product *product,
                 struct schedule *schedule)
{
    const struct target *target = product->problem->target;
    const struct sliding *sizes = &product->sizes;
    *schedule = (struct schedule){.family = family};
    int *values = schedule->values;
    values[MOBILE_HALF_MATH] = sums_in_half(product) ? 2 : product->layer.half && target->has_fp16;
    if (product->is_gemm && mobile_prefers_subgroups(&product->layer))
        set_subgroup_tile(product, usual_subgroup_rows(product), SUBGROUP_COLUMNS, values);
    else
        set_tile(product, usual_tile(product, values[MOBILE_HALF_MATH]), values);
    // Fewer rows load more for each product, so they are the last resort.
    while (values[MOBILE_M0] > 2 &&
           item_count(sizes, values) * mobile_group(product, values).slices * 4 <
               busy_items(target))
        values[MOBILE_M0] = (values[MOBILE_M0] + 1) / 2;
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

static void add_tiles(const struct variants *variants)
{
    static const struct tile tiles[] = {{4, 4, 4}, {4, 8, 4}, {4, 4, 8}, {2, 4, 8},
                                        {2, 8, 4}, {5, 8, 4}, {1, 4, 4}};
    static const struct tile shared[] = {{8, 2, 0}, {4, 2, 0}, {8, 1, 0}, {4, 1, 0}};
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

static void add_other_reading(const struct variants *variants, struct schedule schedule)
{
    schedule.values[MOBILE_IMAGE] ^= fits_image(variants->product, schedule.values);
    add(variants, schedule);
}

static void add_groups(const struct variants *variants, struct schedule schedule)
{
    int most = (int)min64(256, variants->product->problem->target->max_group_size);
    for (int items = 32; !schedule.values[MOBILE_SUBGROUP] && items <= most; items *= 2) {
        schedule.values[MOBILE_ITEMS] = items;
        add(variants, schedule);
    }
}

// No rule here has been timed, so any tile may go with any group, and with or without an image.
void mobile_list(const struct schedule *known, const struct mobile_product *product,
                 struct arena *arena, schedule_list *schedules)
{
    struct variants variants = {known, product, arena, schedules};
    int first = schedules->count;
    if (!is_mobile_target(product->problem->target))
        return;
    add_other_reading(&variants, *known);
    add_tiles(&variants);
    add_groups(&variants, *known);
    for (int i = first, end = schedules->count; i < end; i++)
        add_other_reading(&variants, schedules->items[i]);
    for (int i = first, end = schedules->count; i < end; i++)
        add_groups(&variants, schedules->items[i]);
}
