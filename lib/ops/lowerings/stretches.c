#include "ops/lowerings/stretches.h"

#include "ops/lowerings/taps.h"

#include <math.h>
#include <string.h>

static bool set_extent(struct call *call, struct stretch *stretch, struct size extent)
{
    if (!decide_at_most(0, extent) || !decide_at_most(extent, INT32_MAX) ||
        (size_is(stretch->in, 0) && !decide_equal(extent, 0)))
        return refuse(call->graph, "cannot resize an axis of %" PRId64 " to %" PRId64,
                      size_example(stretch->in), size_example(extent));
    stretch->out = extent;
    return true;
}

static struct size rounded_down(double extent)
{
    return SIZE((int64_t)floor(fmin(extent, 0x1p62)));
}

// In single precision, as scales are: 10 * 0.7 is 7. An extent stays open where that is exact.
static struct size scaled_extent(struct size in, double scale)
{
    enum { FRACTIONS = 256, LARGEST_EXACT = 1 << 24 };
    double parts = scale * FRACTIONS;
    if (in.open && parts == floor(parts) && parts < LARGEST_EXACT) {
        struct size exact = size_mul(in, (int64_t)parts);
        if (decide_at_most(exact, gcd((int64_t)parts, 1 << 30) * LARGEST_EXACT))
            return size_div(exact, FRACTIONS);
    }
    return rounded_down((float)((double)decide_value(in) * scale));
}

static bool apply_scales(struct call *call, struct reals scales, struct stretch **chosen)
{
    for (int i = 0; i < scales.count; i++) {
        chosen[i]->numerator = scales.items[i];
        if (!(scales.items[i] > 0))
            return refuse(call->graph, "a scale cannot be %g", scales.items[i]);
        if (scales.items[i] != 1 &&
            !set_extent(call, chosen[i], scaled_extent(chosen[i]->in, scales.items[i])))
            return false;
    }
    return true;
}

static bool keep_aspect_ratio(struct call *call, struct stretch **chosen, int count, bool shrinks)
{
    struct stretch best = *chosen[0];
    for (int i = 1; i < count; i++) {
        double scale = chosen[i]->numerator / chosen[i]->denominator;
        if ((scale < best.numerator / best.denominator) == shrinks)
            best = *chosen[i];
    }
    for (int i = 0; i < count; i++) {
        chosen[i]->numerator = best.numerator;
        chosen[i]->denominator = best.denominator;
        double extent = (double)decide_value(chosen[i]->in) * best.numerator / best.denominator;
        if (!set_extent(call, chosen[i], rounded_down(extent + 0.5)))
            return false;
    }
    return true;
}

// Two open extents may be in a fixed ratio.
static void set_ratio(struct stretch *stretch)
{
    struct size in = stretch->in, out = stretch->out;
    int64_t top = in.open ? size_factor(out) : out.literal, bottom = max64(size_factor(in), 1);
    bool is_fixed = (!in.open && !out.open) ||
                    (in.open && out.open && size_is(size_mul(in, top), size_mul(out, bottom)));
    stretch->numerator = is_fixed ? (double)top : 0;
    stretch->denominator = is_fixed ? (double)bottom : 0;
}

static bool apply_sizes(struct call *call, struct size_list sizes, struct stretch **chosen)
{
    bool shrinks = call_choice_is(call, "keep_aspect_ratio_policy", "not_larger");
    bool keeps_aspect = shrinks || call_choice_is(call, "keep_aspect_ratio_policy", "not_smaller");
    for (int i = 0; i < sizes.count; i++) {
        if (!set_extent(call, chosen[i], sizes.items[i]))
            return false;
        if (keeps_aspect) {
            chosen[i]->in = SIZE(decide_value(chosen[i]->in));
            chosen[i]->out = SIZE(decide_value(chosen[i]->out));
        }
        set_ratio(chosen[i]);
    }
    return !keeps_aspect || keep_aspect_ratio(call, chosen, sizes.count, shrinks);
}

// Only a constant can say that an axis is left alone.
static bool apply_roi(struct call *call, struct stretch **chosen, int count)
{
    struct node *roi = call_input(call, "roi");
    if (!roi)
        return refuse(call->graph, "tf_crop_and_resize needs 'roi'");
    if (!check_operand_shape(call, "roi", EXTENTS(2 * count)))
        return false;
    struct reals known = roi->is_constant ? call_reals(call, "roi") : (struct reals){0};
    for (int i = 0; i < count; i++) {
        bool is_whole = known.count && known.items[i] == 0 && known.items[count + i] == 1;
        if (is_whole && size_is(chosen[i]->in, chosen[i]->out))
            chosen[i]->numerator = chosen[i]->denominator = 1;
        else if (!(chosen[i]->crop = ir_slice(call->graph, roi, 0, i, 2, count)))
            return false;
    }
    return true;
}

bool read_stretches(struct call *call, const struct extents *shape, struct stretch *stretches)
{
    struct ints given = call_ints(call, "axes");
    struct size_list sizes = call_sizes(call, "sizes");
    struct reals scales = call_reals(call, "scales");
    int axes[MAX_RANK], count = given.count ? given.count : shape->rank;
    struct stretch *chosen[MAX_RANK];
    if (!resolve_axes(call, given, shape->rank, axes, &(unsigned){0}))
        return false;
    for (int axis = 0; axis < MAX_RANK; axis++) {
        stretches[axis] = (struct stretch){shape->dims[axis], shape->dims[axis], 1, 1, NULL};
        chosen[axis] = &stretches[axis < given.count ? axes[axis] : axis];
    }
    if (!scales.count == !sizes.count)
        return refuse(call->graph, "exactly one of 'scales' and 'sizes' must be given");
    if (scales.count + sizes.count != count)
        return refuse(call->graph, "'%s' has %d values for %d axes",
                      sizes.count ? "sizes" : "scales", scales.count + sizes.count, count);
    if (!(sizes.count ? apply_sizes(call, sizes, chosen) : apply_scales(call, scales, chosen)))
        return false;
    return !transforms_by(call, "tf_crop_and_resize") || apply_roi(call, chosen, count);
}

bool transforms_by(const struct call *call, const char *mode)
{
    return call_choice_is(call, "coordinate_transformation_mode", mode);
}

static const char *position_formula(const struct call *call, const struct stretch *stretch)
{
    if (transforms_by(call, "asymmetric") ||
        !find_parameter(&call->schema->attributes, "coordinate_transformation_mode"))
        return "at * d / n";
    if ((transforms_by(call, "align_corners") || transforms_by(call, "pytorch_half_pixel")) &&
        decide_at_most(stretch->out, 1))
        return "at";
    if (transforms_by(call, "align_corners"))
        return "at * (in - 1) / (out - 1)";
    if (transforms_by(call, "tf_half_pixel_for_nn"))
        return "(at + 0.5) * d / n";
    if (transforms_by(call, "half_pixel_symmetric"))
        return "(in - out * d / n) / 2 + (at + 0.5) * d / n - 0.5";
    return "(at + 0.5) * d / n - 0.5";
}

static bool is_open(const struct stretch *stretch)
{
    return stretch->in.open || stretch->out.open;
}

bool has_table(const struct call *call, const struct stretch *stretch)
{
    return !is_open(stretch) ||
           (stretch->denominator != 0 && !transforms_by(call, "align_corners") &&
            !transforms_by(call, "half_pixel_symmetric"));
}

struct node *tabled_positions(struct call *call, const struct stretch *stretch, enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct node *in = ir_integer(graph, dtype, size_most(stretch->in));
    struct size out = SIZE(decide_bound(stretch->out));
    return FORMULA(call, position_formula(call, stretch),
                   {"at", ir_cast(graph, ir_iota(graph, out), dtype)}, {"in", in},
                   {"out", ir_size(graph, dtype, out)},
                   {"n", ir_real(graph, dtype, stretch->numerator)},
                   {"d", ir_real(graph, dtype, stretch->denominator)});
}

struct fraction exact_positions(struct call *call, const struct stretch *stretch)
{
    struct graph *graph = call->graph;
    const char *plain = position_formula(call, stretch), *top = "(2 * at + 1) * in - out",
               *bottom = "2 * out";
    if (strcmp(plain, "at") == 0)
        top = "at";
    else if (strcmp(plain, "at * d / n") == 0)
        top = "2 * at * in";
    else if (transforms_by(call, "tf_half_pixel_for_nn"))
        top = "(2 * at + 1) * in";
    else if (transforms_by(call, "align_corners")) {
        top = "at * (in - 1)";
        bottom = "out - 1";
    }
    const struct term terms[] = {{"at", ir_cast(graph, ir_iota(graph, stretch->out), DTYPE_I64)},
                                 {"in", ir_size(graph, DTYPE_I64, stretch->in)},
                                 {"out", ir_size(graph, DTYPE_I64, stretch->out)}};
    return (struct fraction){formula(call, top, terms, COUNT_OF(terms)),
                             formula(call, bottom, terms, COUNT_OF(terms))};
}

struct node *first_entries(struct graph *graph, const struct stretch *stretch, struct node *table)
{
    return ir_slice(graph, table, 0, 0, stretch->out, 1);
}

// The last output is at the crop's very end, so that rounding cannot put it outside.
struct node *cropped_positions(struct call *call, const struct stretch *stretch)
{
    struct graph *graph = call->graph;
    enum dtype dtype = float_for(call->dtype);
    struct node *crop = ir_cast(graph, stretch->crop, dtype);
    return FORMULA(call,
                   "steps == 0 ? 0.5 * (start + end) * last : at == steps ? end * last : "
                   "start * last + at * (end - start) * last / steps",
                   {"at", ir_cast(graph, ir_iota(graph, stretch->out), dtype)},
                   {"start", ir_slice(graph, crop, 0, 0, 1, 1)},
                   {"end", ir_slice(graph, crop, 0, 1, 1, 1)},
                   {"last", ir_size(graph, dtype, size_sub(stretch->in, 1))},
                   {"steps", ir_size(graph, dtype, size_sub(stretch->out, 1))});
}
