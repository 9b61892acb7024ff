// ONNX Runtime's operators on weights that are quantised in blocks, beside float activations.
#include "ops/lowerings/quantize.h"

// The first `count` codes along the last axis.
static struct node *codes_in(struct graph *graph, struct node *bytes, int bits, struct size count)
{
    struct node *codes =
        bits == 8 ? bytes : ir_unpack(graph, bytes, DTYPE_U8, (struct fields){.bits = bits});
    return codes ? ir_slice(graph, codes, codes->shape.rank - 1, 0, count, 1) : NULL;
}

// MatMulNBits's weights: a row of `depth` codes for each column of the result.
struct rows {
    int bits;
    int64_t count, depth, block, blocks;
};

static bool read_rows(struct call *call, struct rows *rows)
{
    *rows = (struct rows){(int)call_int(call, "bits"), call_int(call, "N"), call_int(call, "K"),
                          call_int(call, "block_size"), 0};
    if (rows->block < 1 || rows->block > INT32_MAX || rows->block * rows->bits % 8)
        return refuse(call->graph, "'block_size' cannot be %" PRId64, rows->block);
    if (!check_shape(call->graph, &EXTENTS(rows->count, rows->depth)))
        return false;
    rows->blocks = (rows->depth + rows->block - 1) / rows->block;
    return true;
}

// The input as a matrix of so many columns. Older files have it flat.
static struct node *by_row(struct call *call, const char *name, const struct rows *rows,
                           int64_t columns)
{
    struct node *given = call_input(call, name);
    struct extents shape = EXTENTS(rows->count, columns);
    bool has_rows = given->shape.rank < 2 || decide_equal(given->shape.dims[0], rows->count);
    if (!has_rows || !decide_equal(node_count(given), extents_count(&shape)))
        return refuse(call->graph,
                      "'%s' must have %" PRId64 " rows of %" PRId64 " elements, not shape %s", name,
                      rows->count, columns, SHAPE_OF(given));
    return ir_reshape(call->graph, given, shape);
}

static bool has_float_zero_points(const struct call *call)
{
    const struct node *given = call_input(call, "zero_points");
    return given && dtype_is_float(given->dtype);
}

static struct node *coded_zero_points(struct call *call, const struct rows *rows)
{
    struct graph *graph = call->graph;
    const struct node *given = call_input(call, "zero_points");
    if (!given || has_float_zero_points(call))
        return ir_integer(graph, DTYPE_U8, 1 << (rows->bits - 1));
    if (given->dtype != DTYPE_U8)
        return refuse(graph, "'zero_points' cannot be %s", dtype_name(given->dtype));
    struct node *bytes = by_row(call, "zero_points", rows, (rows->blocks * rows->bits + 7) / 8);
    return literal_if_centred(graph, codes_in(graph, bytes, rows->bits, SIZE(rows->blocks)),
                              rows->bits);
}

static struct node *dequantized_rows(struct call *call, const struct rows *rows,
                                     struct node *scales)
{
    struct graph *graph = call->graph;
    struct size depth = SIZE(rows->depth);
    struct node *bytes = by_row(call, "b", rows, rows->blocks * rows->block * rows->bits / 8);
    struct node *zero_points = bytes ? coded_zero_points(call, rows) : NULL;
    return ir_dequantize(graph, codes_in(graph, bytes, rows->bits, depth),
                         spread_over_blocks(graph, zero_points, 1, rows->block, depth),
                         spread_over_blocks(graph, scales, 1, rows->block, depth));
}

// A float zero point is no code. The product takes the middle code for it, and this is what that
// leaves out: the sum of each block of a, times the block's offset.
static struct node *offset_terms(struct call *call, const struct rows *rows, struct node *scales)
{
    struct graph *graph = call->graph;
    struct node *a = widened(call, call_input(call, "a"));
    int last = call_input(call, "a")->shape.rank - 1;
    struct extents split = with_extent(call_input(call, "a")->shape, last, SIZE(rows->blocks)),
                   sums = split;
    split.dims[split.rank++] = SIZE(rows->block);
    a = ir_reshape(graph, ir_pad_to_multiple(graph, a, last, rows->block), split);
    a = ir_reshape(graph, ir_reduce(graph, SCALAR_ADD, a, 1U << (last + 1)), sums);
    struct node *given = by_row(call, "zero_points", rows, rows->blocks);
    struct node *offsets = FORMULA(call, "(middle - given) * scale", {"scale", scales},
                                   {"middle", ir_real(graph, DTYPE_F32, 1 << (rows->bits - 1))},
                                   {"given", ir_cast(graph, given, DTYPE_F32)});
    return product_of_any_rank(graph, a, move_axis(graph, offsets, 0, 1));
}

struct node *lower_matmul_nbits(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *a = call_input(call, "a");
    struct rows rows;
    if (call_has(call, "g_idx"))
        return unsupported(call, "com.microsoft.MatMulNBits with g_idx");
    if (!check_least_rank(call, a, 1) || !read_rows(call, &rows) ||
        !check_operand_shape(call, "bias", EXTENTS(rows.count)))
        return NULL;
    struct node *scales = ir_cast(graph, by_row(call, "scales", &rows, rows.blocks), DTYPE_F32);
    struct node *b = scales ? dequantized_rows(call, &rows, scales) : NULL;
    struct node *y =
        product_of_any_rank(graph, a, move_axis(graph, ir_cast(graph, b, call->dtype), 0, 1));
    if (y && has_float_zero_points(call))
        y = ir_binary(graph, SCALAR_ADD, widened(call, y), offset_terms(call, &rows, scales));
    y = ir_cast(graph, y, call->dtype);
    return call_has(call, "bias") ? FORMULA(call, "y + bias", {"y", y}) : y;
}

// GatherBlockQuantized's table. Where it is uint8, its codes and its zero points are packed along
// the last axis, as MatMulNBits's are.
struct blocked_table {
    struct extents shape, blocks;
    int axis, bits;
    int64_t block;
    bool is_packed;
};

static bool read_table(struct call *call, struct blocked_table *table)
{
    const struct node *x = call_input(call, "x");
    bool is_bytes = !call_narrow_type(call, "x");
    *table = (struct blocked_table){x->shape, .bits = is_bytes ? (int)call_int(call, "bits") : 4,
                                    .block = call_int(call, "block_size")};
    table->is_packed = is_bytes && table->bits == 4;
    if (is_bytes && x->dtype != DTYPE_U8)
        return refuse(call->graph, "the table cannot be %s", dtype_name(x->dtype));
    if (call_has(call, "zero_points") && is_bytes != !call_narrow_type(call, "zero_points"))
        return refuse(call->graph, "the table and its zero points must have one type");
    if (table->block < 1 || table->block > INT32_MAX)
        return refuse(call->graph, "'block_size' cannot be %" PRId64, table->block);
    if (!resolve_axis(call, call_int(call, "quantize_axis"), x->shape.rank, &table->axis))
        return false;
    if (table->is_packed && table->axis != x->shape.rank - 1)
        return unsupported(call, "com.microsoft.GatherBlockQuantized with blocks across its "
                                 "packed axis");
    struct size *extent = &table->shape.dims[table->axis];
    *extent = size_mul(*extent, table->is_packed ? 2 : 1);
    table->blocks = with_extent(table->shape, table->axis, size_ceil_div(*extent, table->block));
    return check_operand_shape(call, "scales", table->blocks);
}

static struct node *zero_points_of(struct call *call, const struct blocked_table *table)
{
    struct graph *graph = call->graph;
    struct node *given = call_input(call, "zero_points");
    if (!given)
        return ir_integer(graph, call->dtype,
                          call_narrow_type(call, "x") ? 0 : 1 << (table->bits - 1));
    struct size count = table->blocks.dims[table->axis],
                stored = size_ceil_div(count, table->is_packed ? 2 : 1);
    if (!check_operand_shape(call, "zero_points", with_extent(table->blocks, table->axis, stored)))
        return NULL;
    return literal_if_centred(graph, table->is_packed ? codes_in(graph, given, 4, count) : given,
                              table->bits);
}

struct node *lower_gather_blocks(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x"), *scales = call_input(call, "scales");
    struct blocked_table table;
    if (!read_table(call, &table))
        return NULL;
    struct size extent = table.shape.dims[table.axis];
    x = ir_dequantize(
        graph, table.is_packed ? codes_in(graph, x, 4, extent) : x,
        spread_over_blocks(graph, zero_points_of(call, &table), table.axis, table.block, extent),
        spread_over_blocks(graph, ir_cast(graph, scales, DTYPE_F32), table.axis, table.block,
                           extent));
    return x ? ir_cast(graph, gather_slices(call, x, call_int(call, "gather_axis")), scales->dtype)
             : NULL;
}
