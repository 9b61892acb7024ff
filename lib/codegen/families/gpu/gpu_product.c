#include "codegen/families/gpu/gpu_product.h"

#include "codegen/families/common/words.h"
#include "codegen/families/gpu/gpu_tilings.h"

extern const char skeleton_gpu_window[], skeleton_gpu_padded[], skeleton_gpu_fetch[],
    skeleton_gpu_gemm[], skeleton_gpu_steps[], skeleton_gpu_steps_overlapped[],
    skeleton_gpu_steps_interleaved[], skeleton_gpu_steps_halo[], skeleton_gpu_core_fma[],
    skeleton_gpu_core_mma[], skeleton_gpu_read_vectors[], skeleton_gpu_read_scalars[],
    skeleton_gpu_read_depthwise[], skeleton_gpu_read_pool[], skeleton_gpu_read_two[],
    skeleton_gpu_terms_floats[], skeleton_gpu_terms_words[];

// Results may take this much local memory on their way out, even if the steps need less.
enum { SPILL_BYTES = 18 << 10 };

// Loads decode a weight again for each tile of rows, which tensor cores cannot hide.
static enum decoding decoding_of(const struct layer *layer, struct size rows, bool tensor_cores)
{
    enum { MANY_ROWS = 512, WORTH_A_LAUNCH = 1 << 30 };
    if (layer->encoding != ENCODING_WEIGHTS)
        return DECODE_NOTHING;
    bool is_large = size_typical(rows) >= MANY_ROWS &&
                    size_typical(rows) * typical_count(layer->weights) >= WORTH_A_LAUNCH;
    return tensor_cores && is_large ? DECODE_FIRST : DECODE_IN_LOADS;
}

struct gpu_product gpu_product_of(const struct layer *layer, const struct sliding *sizes,
                                  bool tensor_cores)
{
    struct packing packing = gpu_packing(layer, tensor_cores);
    struct gpu_sizes exact = {sliding_parts(sizes), sliding_rows(sizes), sizes->outputs,
                              size_mul(sliding_taps(sizes), packing.tap_depth)};
    return (struct gpu_product){
        .target = layer->target,
        .windows = *sizes,
        .exact = exact,
        .parts = size_typical(exact.parts),
        .rows = size_typical(exact.rows),
        .columns = size_typical(exact.columns),
        .depth = size_typical(exact.depth),
        .layer = *layer,
        .packing = packing,
        .reader = gpu_spans_taps(layer, tensor_cores) ? READ_SCALARS : READ_VECTORS,
        .decoding = decoding_of(layer, exact.rows, tensor_cores),
        .tensor_cores = tensor_cores,
    };
}

void gpu_product_set_rows(struct gpu_product *product, struct size rows)
{
    product->exact.rows = rows;
    product->rows = size_typical(rows);
}

static struct size exact_tiles(const struct gpu_product *product, const int *tiling)
{
    const struct gpu_sizes *exact = &product->exact;
    return size_mul(size_mul(exact->parts, size_ceil_div(exact->rows, tiling[TILE_M])),
                    size_ceil_div(exact->columns, tiling[TILE_N]));
}

static int64_t buffer_count(const struct gpu_product *product, const int *tiling)
{
    return product->exact.depth.open ? tiling[STAGES]
                                     : min64(tiling[STAGES], gpu_product_steps(product, tiling));
}

int gpu_product_group_size(const struct gpu_product *product, const int *tiling)
{
    int parts = tiling[TILE_M] / tiling[PART_M] * (tiling[TILE_N] / tiling[PART_N]);
    return parts * tiling[SLICES] * (product->tensor_cores ? WARP : 1);
}

int gpu_product_right_run(const struct gpu_product *product, const int *tiling)
{
    int covered = gpu_product_group_size(product, tiling) * gpu_chunk(product->tensor_cores);
    int64_t turns = ceil_div((int64_t)tiling[TILE_K] * tiling[TILE_N], covered);
    return product->decoding == DECODE_IN_LOADS ? (int)gcd(turns, product->depth) : 1;
}

// This and the next two mirror the layouts in kernels/gpu/gpu_core_*.cl.
static int64_t buffer_bytes(const struct gpu_product *product, const int *tiling)
{
    int slots =
        (tiling[TILE_M] + tiling[TILE_N]) * tiling[TILE_K] / gpu_chunk(product->tensor_cores);
    return buffer_count(product, tiling) * slots * SLOT_BYTES;
}

static int strips(const struct gpu_product *product, const int *tiling)
{
    return tiling[PART_M] / (product->tensor_cores ? 16 : 1);
}

static int64_t strip_bytes(const struct gpu_product *product, const int *tiling)
{
    int64_t pitch = tiling[TILE_N] + (product->tensor_cores ? 8 : 0);
    return tiling[TILE_M] / strips(product, tiling) * pitch * tiling[SLICES] * 4;
}

static int64_t strips_in_a_pass(const struct gpu_product *product, const int *tiling)
{
    if (product->region_rows)
        return strips(product, tiling);
    int64_t room = min64(SPILL_BYTES, product->target->local_bytes / 2);
    room = max64(room, buffer_bytes(product, tiling));
    return even_block(strips(product, tiling), room / strip_bytes(product, tiling));
}

int64_t gpu_product_local_bytes(const struct gpu_product *product, const int *tiling)
{
    return max64(buffer_bytes(product, tiling),
                 strips_in_a_pass(product, tiling) * strip_bytes(product, tiling));
}

// The loop over taps is unrolled. A chain's tiles are too low to gain.
static bool suits_a_halo(const struct gpu_product *product)
{
    enum { MOST_TAPS = 9 };
    const struct sliding *conv = &product->windows;
    for (int axis = 0; axis < 2; axis++)
        if (conv->window.stride[axis] != 1 || !size_is(conv->in[axis], conv->out[axis]))
            return false;
    return gpu_product_is_long(product) && gpu_product_may_copy(product) &&
           product->layer.weights->is_constant && sliding_taps(conv) > 1 &&
           sliding_taps(conv) <= MOST_TAPS && !conv->in[1].open;
}

static int64_t halo_slots(const struct gpu_product *product, const int *tiling, int64_t rows)
{
    enum { PADDING_SLOTS = 8 };
    int64_t layers = product->windows.channels.literal / tiling[TILE_K] / tiling[SPLITS];
    return min64(layers, 2) * rows * tiling[TILE_K] / gpu_chunk(true) + PADDING_SLOTS;
}

int64_t gpu_product_halo_rows(const struct gpu_product *product, const int *tiling)
{
    const struct sliding *conv = &product->windows;
    const struct window *window = &conv->window;
    if (!suits_a_halo(product) || tiling[STAGES] > sliding_taps(conv) ||
        conv->channels.literal % ((int64_t)tiling[TILE_K] * tiling[SPLITS]))
        return 0;
    int64_t reach = (window->size[0] - 1) * window->dilation[0] * conv->in[1].literal +
                    (window->size[1] - 1) * window->dilation[1];
    int64_t rows = round_up(tiling[TILE_M] + reach, 8);
    int64_t slots = halo_slots(product, tiling, rows) +
                    (int64_t)tiling[STAGES] * tiling[TILE_K] * tiling[TILE_N] / gpu_chunk(true);
    bool is_less = rows < sliding_taps(conv) * tiling[TILE_M] / 2;
    return is_less && slots * SLOT_BYTES <= gpu_local_bytes(product->target) ? rows : 0;
}

void gpu_product_policies(const struct gpu_product *product, struct stage *stage)
{
    const int *tiling = stage->schedule->values;
    const struct window *window = &product->windows.window;
    int64_t overlap =
        ceil_div(sliding_taps(&product->windows), window->stride[0] * window->stride[1]);
    int64_t left_reads = overlap * ceil_div(product->columns, tiling[TILE_N]);
    stage->operands[LEFT].reads = (int)min64(left_reads, INT16_MAX);
    if (product->has_second_left)
        stage->operands[SECOND_LEFT] = stage->operands[LEFT];
    if (product->layer.weights->is_constant)
        stage->operands[RIGHT] = packed_policy(&product->layer);
    else if (product->decoding == DECODE_FIRST)
        stage->operands[RIGHT] = (struct operand_policy){OPERAND_DENSE, STORAGE_HALF, 0};
    else
        stage->operands[RIGHT].reads =
            (int)min64(ceil_div(product->rows, tiling[TILE_M]), INT16_MAX);
}

static void write_pool(struct writer *writer, const struct node *pool)
{
    const struct size *in = pool->inputs[0]->shape.dims, *after = pool->pool.window.pad_after;
    writer_define(writer, "IS_MAX", pool->pool.kind == POOL_MAX);
    writer_define(writer, "COUNTS_PADDING", pool->pool.kind == POOL_AVERAGE_PADDED);
    writer_define(writer, "PADDED_H", size_add(in[1], after[0]));
    writer_define(writer, "PADDED_W", size_add(in[2], after[1]));
    writer_skeleton(writer, skeleton_gpu_read_pool);
}

static void write_inner_root(struct writer *writer, const struct node *node,
                             const struct gpu_product *product)
{
    int chunk = gpu_chunk(product->tensor_cores);
    writer_load(writer, "load_between", BETWEEN,
                (struct access){EXTENTS(product->exact.rows, product->exact.depth), 1, chunk});
    if (product->reader == READ_POOL) {
        write_pool(writer, node->stage->problem->inner);
        return;
    }
    writer_load(writer, "load_taps", DEPTHWISE_WEIGHTS,
                (struct access){node->inputs[DEPTHWISE_WEIGHTS]->shape, 1, chunk});
    writer_skeleton(writer, skeleton_gpu_read_depthwise);
}

static void write_reader(struct writer *writer, const char *reader, int run)
{
    writer_define(writer, "RUN", run);
    writer_skeleton(writer, skeleton_gpu_padded);
    writer_skeleton(writer, reader);
}

// This and the next two return whether the side is copied.
static bool write_two_lefts(struct writer *writer, const struct node *node, struct access first)
{
    struct access second = first;
    first.view.dims[first.axis] = node->inputs[LEFT]->shape.dims[3];
    second.view.dims[first.axis] = node->inputs[SECOND_LEFT]->shape.dims[3];
    bool is_copied =
        gpu_lies_in_slots(writer, LEFT, first) && gpu_lies_in_slots(writer, SECOND_LEFT, second);
    writer_define(writer, "A_IS_COPIED", is_copied);
    writer_define(writer, "FIRST_CHANNELS", first.view.dims[first.axis]);
    (is_copied ? writer_plain : writer_load)(writer, "first_a", LEFT, first);
    (is_copied ? writer_plain : writer_load)(writer, "second_a", SECOND_LEFT, second);
    writer_skeleton(writer, skeleton_gpu_read_two);
    return is_copied;
}

static bool write_left(struct writer *writer, const struct node *node,
                       const struct gpu_product *product)
{
    const struct sliding *s = &product->windows;
    struct access access = {
        EXTENTS(size_mul(s->batch, s->images), s->in[0], s->in[1], s->groups, s->channels), 4,
        gpu_product_left_run(product)};
    padding_define(writer, node, PADDING);
    if (product->reader == READ_VECTORS) {
        if (product->has_second_left ? write_two_lefts(writer, node, access)
                                     : gpu_write_operand(writer, 'a', LEFT, access))
            return true;
        write_reader(writer, skeleton_gpu_read_vectors, access.width);
        return false;
    }
    writer_define(writer, "A_IS_COPIED", 0);
    writer_load(writer, "load_a", LEFT, access);
    if (product->reader == READ_SCALARS)
        write_reader(writer, skeleton_gpu_read_scalars, access.width);
    else
        write_inner_root(writer, node, product);
    return false;
}

// The pixels of all images, in one line.
static struct access halo_access(const struct gpu_product *product)
{
    const struct sliding *conv = &product->windows;
    return (struct access){EXTENTS(1, 1, product->exact.rows, conv->groups, conv->channels), 4,
                           gpu_chunk(true)};
}

// Returns whether there is one, which takes a left side that can be copied.
static bool write_halo(struct writer *writer, const struct node *node,
                       const struct gpu_product *product)
{
    const int *tiling = node->stage->schedule->values;
    int64_t rows = gpu_product_halo_rows(product, tiling);
    bool has_halo = rows && gpu_lies_in_slots(writer, LEFT, halo_access(product));
    writer_define(writer, "HALO_SLOTS", has_halo ? halo_slots(product, tiling, rows) : 0);
    if (!has_halo)
        return false;
    writer_define(writer, "HALO_ROWS", rows);
    padding_define(writer, node, PADDING);
    return gpu_write_operand(writer, 'a', LEFT, halo_access(product));
}

static bool write_right(struct writer *writer, const struct node *node,
                        const struct gpu_product *product)
{
    const struct size *dims = node->inputs[RIGHT]->shape.dims;
    struct access whole = {node->inputs[RIGHT]->shape, 2, 1};
    bool is_stored = writer_is_plain(writer, RIGHT, whole, &(struct plain_operand){0});
    int64_t run = is_stored ? 1 : gpu_product_right_run(product, node->stage->schedule->values);
    struct extents view = EXTENTS(dims[0], size_div(dims[1], run), run, dims[2]);
    writer_define(writer, "B_IS_DENSE", node->stage->operands[RIGHT].use == OPERAND_DENSE);
    writer_define(writer, "B_RUN", run);
    writer_define(writer, "PANELS_N",
                  size_ceil_div(product->exact.columns, product->packing.panel_width));
    writer_define(writer, "PANEL_N", product->packing.panel_width);
    return gpu_write_operand(writer, 'b', RIGHT,
                             (struct access){view, 3, gpu_chunk(product->tensor_cores)});
}

static void define_sizes(struct writer *writer, const struct gpu_product *product,
                         const int *tiling)
{
    const struct gpu_sizes *exact = &product->exact;
    writer_define(writer, "BATCHES", exact->parts);
    writer_define(writer, "SIZE_M", exact->rows);
    writer_define(writer, "SIZE_N", exact->columns);
    writer_define(writer, "SIZE_K", exact->depth);
    writer_define_divisor(writer, "TILES_M", size_ceil_div(exact->rows, tiling[TILE_M]));
    writer_define_divisor(writer, "TILES_N", size_ceil_div(exact->columns, tiling[TILE_N]));
    writer_define(writer, "M_IS_WHOLE", size_divides(tiling[TILE_M], exact->rows, NULL));
    writer_define(writer, "BUFFERS", buffer_count(product, tiling));
    writer_define(writer, "PADDED_K", gpu_product_padded_depth(product, tiling));
    writer_define(writer, "TAP_DEPTH", product->packing.tap_depth);
}

static void write_core(struct writer *writer, const struct problem *problem, bool tensor_cores)
{
    enum { FIRST_WITH_DP4A = 61 };
    gpu_write_primitives(writer, problem, tensor_cores);
    if (has_words(problem->root))
        writer_define(writer, "HAS_DP4A", problem->target->ptx_version >= FIRST_WITH_DP4A);
    writer_skeleton(writer, has_words(problem->root) ? skeleton_gpu_terms_words
                                                     : skeleton_gpu_terms_floats);
    writer_skeleton(writer, tensor_cores ? skeleton_gpu_core_mma : skeleton_gpu_core_fma);
}

static const char *main_loop(const struct gpu_product *product, bool overlaps)
{
    if (overlaps)
        return skeleton_gpu_steps_overlapped;
    bool interleaves = product->layer.encoding != ENCODING_NONE && !gpu_product_may_copy(product);
    return interleaves ? skeleton_gpu_steps_interleaved : skeleton_gpu_steps;
}

void gpu_product_write_sums(struct writer *writer, const struct node *node,
                            const struct gpu_product *product, const char *rows)
{
    const int *tiling = node->stage->schedule->values;
    define_sizes(writer, product, tiling);
    write_core(writer, node->stage->problem, product->tensor_cores);
    writer_skeleton(writer, rows);
    bool has_halo = write_halo(writer, node, product);
    bool overlaps = has_halo || (write_left(writer, node, product) && product->tensor_cores);
    overlaps = write_right(writer, node, product) && overlaps;
    writer_skeleton(writer, skeleton_gpu_fetch);
    writer_skeleton(writer, has_halo ? skeleton_gpu_steps_halo : main_loop(product, overlaps));
    writer_grid(writer, size_mul(exact_tiles(product, tiling), tiling[SPLITS]),
                gpu_product_group_size(product, tiling));
    writer_suits_chain(writer, gpu_suits_chain(product, tiling));
}

// What the consumers of a whole pass read waits in registers.
static void write_results(struct writer *writer, const struct gpu_product *product,
                          const int *tiling)
{
    enum { MOST_EARLY_TURNS = 8, MANY_TILES = 8 };
    const struct sliding *windows = &product->windows;
    int chunk = gpu_chunk(product->tensor_cores), all = strips(product, tiling);
    struct extents view =
        EXTENTS(windows->batch, product->exact.rows, windows->groups, product->exact.columns);
    bool loads_early = writer_store_in_two(writer, "store", (struct access){view, 3, chunk}) &&
                       tiling[SPLITS] == 1;
    int64_t turns = ceil_div((int64_t)tiling[TILE_M] / all * tiling[TILE_N] / chunk,
                             gpu_product_group_size(product, tiling));
    int64_t most = loads_early ? MOST_EARLY_TURNS / turns : all;
    writer_define(writer, "LOADS_EARLY", loads_early);
    int pass_strips = even_block(all, min64(strips_in_a_pass(product, tiling), most));
    while (product->tensor_cores && all % pass_strips)
        pass_strips--;
    writer_define(writer, "PASS_STRIPS", pass_strips);
    writer_define(writer, "M_IS_MOSTLY_WHOLE",
                  !size_divides(tiling[TILE_M], product->exact.rows, NULL) &&
                      turns * pass_strips > 1 &&
                      product->rows > (int64_t)MANY_TILES * tiling[TILE_M]);
}

// A chain fetches its stages' weights itself. Few steps gain little, and many bytes would not stay.
static void define_requests(struct writer *writer, const struct node *node,
                            const struct gpu_product *product, const int *tiling)
{
    enum { LINE_BYTES = 128, LEAST_DEPTH = 256, MOST_BYTES = 8 << 20 };
    int64_t bytes = typical_count(node->inputs[RIGHT]) * 2;
    bool pays = gpu_product_is_long(product) && product->layer.weights->is_constant &&
                product->depth >= LEAST_DEPTH && bytes <= MOST_BYTES;
    int64_t groups = gpu_product_tiles(product, tiling) * tiling[SPLITS];
    writer_define(writer, "REQUESTERS", pays ? min64(groups, product->target->compute_units) : 0);
    writer_define(writer, "WEIGHT_LINES", pays ? bytes / LINE_BYTES : 0);
}

void gpu_product_write(struct writer *writer, const struct node *node,
                       const struct gpu_product *product)
{
    const int *tiling = node->stage->schedule->values;
    const struct sliding *windows = &product->windows;
    struct size tiles = exact_tiles(product, tiling);
    sliding_define(writer, windows);
    writer_define(writer, "IS_ONE_IMAGE", size_is(windows->images, 1));
    writer_define(writer, "IS_ONE_LINE", size_is(product->exact.rows, windows->out[1]));
    gpu_product_write_sums(writer, node, product, skeleton_gpu_window);
    if (tiling[SPLITS] > 1) {
        writer_scratch(writer, "partials",
                       size_mul(tiles, (int64_t)tiling[SPLITS] * tiling[TILE_M] * tiling[TILE_N]));
        writer_counters(writer, "arrivals", tiles);
    }
    define_requests(writer, node, product, tiling);
    write_results(writer, product, tiling);
    writer_skeleton(writer, skeleton_gpu_gemm);
}
