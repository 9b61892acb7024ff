// Windows and mel filters. They fold at load, in double, unless they depend on a run.
#include "ops/constant.h"
#include "ops/lowerings.h"
#include "ops/lowerings/taps.h"

#include <math.h>

static bool check_table(struct call *call, struct extents shape)
{
    return check_shape(call->graph, &shape) &&
           check_tensor_limits(call->request, call_dtype(call, "output_datatype", DTYPE_F32),
                               &shape, call->graph->error);
}

static enum dtype working_dtype(const struct call *call, bool folds)
{
    return folds ? DTYPE_F64 : float_for(call_dtype(call, "output_datatype", DTYPE_F32));
}

static struct node *as_output(struct call *call, struct node *table)
{
    return ir_cast(call->graph, table, call_dtype(call, "output_datatype", DTYPE_F32));
}

// `shape` is a formula of `angle`. A symmetric window of one sample is its own middle.
static struct node *cosine_window(struct call *call, const char *shape)
{
    struct graph *graph = call->graph;
    struct size size;
    if (!read_length(call, "size", 0, &size) || !check_table(call, EXTENTS(size)))
        return NULL;
    enum dtype dtype = working_dtype(call, !size.open);
    struct node *angle = FORMULA(
        call, "period == 0 ? pi : 2 * pi * at / period", {"pi", ir_real(graph, dtype, M_PI)},
        {"at", ir_cast(graph, ir_iota(graph, size), dtype)},
        {"period", ir_size(graph, dtype, size_sub(size, !call_int(call, "periodic")))});
    return as_output(call, FORMULA(call, shape, {"angle", angle}));
}

struct node *lower_hann_window(struct call *call)
{
    return cosine_window(call, "0.5 - 0.5 * cos(angle)");
}

struct node *lower_hamming_window(struct call *call)
{
    bool has_choice = find_parameter(&call->schema->attributes, "alpha");
    return cosine_window(call,
                         has_choice ? "alpha - beta * cos(angle)" : "(25 - 21 * cos(angle)) / 46");
}

// 0.42 - 0.5 cos(a) + 0.08 cos(2a), factored so that its ends are exactly 0.
struct node *lower_blackman_window(struct call *call)
{
    return cosine_window(call, "c = cos(angle); (1 - c) * (17 - 8 * c) / 50");
}

// The bins at which filters start, peak and end. Mels are proportional to log(1 + hertz / 700).
static struct node *filter_edges(struct call *call, struct size filters, struct size length,
                                 enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct term terms[] = {{"sample_rate", NULL},
                           {"lower_edge_hertz", NULL},
                           {"upper_edge_hertz", NULL},
                           {"at", ir_iota(graph, size_add(filters, 2))},
                           {"count", ir_size(graph, dtype, size_add(filters, 2))},
                           {"length", ir_size(graph, dtype, length)}};
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        terms[i].node = ir_cast(graph, call_scalar(call, terms[i].name, terms[i].node), dtype);
    return formula(call,
                   "low = log1p(lower_edge_hertz / 700); high = log1p(upper_edge_hertz / 700); "
                   "hertz = at == 0 ? lower_edge_hertz : "
                   "700 * expm1(low + at * (high - low) / count); "
                   "floor((length + 1) * hertz / sample_rate)",
                   terms, COUNT_OF(terms));
}

struct node *lower_mel_weight_matrix(struct call *call)
{
    struct graph *graph = call->graph;
    struct size filters, length;
    if (!read_length(call, "num_mel_bins", 0, &filters) ||
        !read_length(call, "dft_length", 0, &length))
        return NULL;
    struct extents shape = EXTENTS(size_add(size_div(length, 2), 1), filters);
    if (!check_table(call, shape))
        return NULL;
    bool folds = true;
    list_each (input, &call->inputs)
        folds &= (*input)->is_constant;
    enum dtype dtype = working_dtype(call, folds);
    struct node *edges = filter_edges(call, filters, length, dtype);
    return as_output(
        call, FORMULA(call,
                      "rise = (bin - start) / (peak - start); fall = (end - bin) / (end - peak); "
                      "bin == peak ? 1 : max(bin < peak ? rise : fall, 0)",
                      {"bin", ir_cast(graph, positions(graph, &shape, 0), dtype)},
                      {"start", ir_slice(graph, edges, 0, 0, filters, 1)},
                      {"peak", ir_slice(graph, edges, 0, 1, filters, 1)},
                      {"end", ir_slice(graph, edges, 0, 2, filters, 1)}));
}
