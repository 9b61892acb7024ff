#include "passes/quantized/coded.h"

#include "graph/build.h"
#include "passes/position.h"

enum { MOST_VIEWS = 16, INNER_TAG = 1 << MAX_RANK };

struct node *same_view(struct graph *graph, const struct node *view, struct node *x)
{
    return view->primitive == PRIM_RESHAPE ? ir_reshape(graph, x, view->shape)
                                           : ir_strided(graph, x, view->shape, &view->strided);
}

const struct node *under_views(const struct node *node)
{
    for (int views = 0; views < MOST_VIEWS && is_affine_view(node); views++)
        node = node->inputs[0];
    return node;
}

struct node *same_views(struct graph *graph, const struct node *views, struct node *x)
{
    const struct node *chain[MOST_VIEWS];
    int count = 0;
    for (; count < MOST_VIEWS && is_affine_view(views); views = views->inputs[0])
        chain[count++] = views;
    while (count)
        x = same_view(graph, chain[--count], x);
    return x;
}

bool is_uniform(const struct node *node)
{
    return size_is(node_count(under_views(node)), 1);
}

struct node *as_scalar(struct graph *graph, struct node *uniform)
{
    return ir_reshape(graph, (struct node *)under_views(uniform), (struct extents){0});
}

static bool find_coded(struct graph *graph, struct node *node, int room, struct coded *coded)
{
    if (node_applies(node, SCALAR_DEQUANTIZE)) {
        *coded = (struct coded){node->inputs[0], node->inputs[1], node->inputs[2]};
        return true;
    }
    bool narrows = node_applies(node, SCALAR_CAST) && node->dtype == DTYPE_F16 &&
                   node->inputs[0]->dtype == DTYPE_F32;
    if (!room || (!narrows && !is_affine_view(node)) ||
        !find_coded(graph, node->inputs[0], room - 1, coded))
        return false;
    if (!narrows)
        *coded = (struct coded){same_view(graph, node, coded->codes),
                                same_view(graph, node, coded->zero),
                                same_view(graph, node, coded->scale)};
    return coded->codes && coded->zero && coded->scale;
}

bool coded_of(struct graph *graph, struct node *node, struct coded *coded)
{
    return find_coded(graph, node, MOST_VIEWS, coded);
}

static unsigned tags_under_views(struct index_context *indices, const struct node *node,
                                 struct position position)
{
    for (int views = 0; views < MOST_VIEWS && is_affine_view(node); views++) {
        position = position_in_input(indices, node, &position);
        node = node->inputs[0];
    }
    unsigned tags = 0;
    for (int axis = 0; axis < node->shape.rank; axis++)
        tags |= position.at[axis]->tags;
    return tags;
}

unsigned axes_that_vary(const struct node *node)
{
    struct arena scratch = {0};
    struct index_context indices = index_context(&scratch);
    unsigned axes = tags_under_views(&indices, node, position_of_variables(&indices, &node->shape));
    arena_free(&scratch);
    return axes;
}

bool is_even_in_blocks(const struct node *node, int axis, int64_t block)
{
    struct arena scratch = {0};
    struct index_context indices = index_context(&scratch);
    struct position position = position_of_variables(&indices, &node->shape);
    position.at[axis] =
        index_add(&indices, index_variable(&indices, "", block, INNER_TAG), block,
                  index_variable(&indices, "", size_ceil_div(node->shape.dims[axis], block), 0));
    unsigned tags = tags_under_views(&indices, node, position);
    arena_free(&scratch);
    return !(tags & INNER_TAG);
}

// Where each axis follows at most one of the position's variables, and each of those one axis.
static bool as_strided(const struct position *position, int rank, struct strided_map *map)
{
    unsigned named = 0;
    for (int axis = 0; axis < rank; axis++) {
        const struct index *index = position->at[axis];
        const struct term *term = index->term_count ? index->terms : NULL;
        if (index->term_count > 1 || named & index->tags ||
            (term && (term->atom->kind != ATOM_VARIABLE || term->factor.open)))
            return false;
        named |= index->tags;
        map->from[axis] = term ? __builtin_ctz(index->tags) : -1;
        map->step[axis] = term ? term->factor.literal : 0;
        map->start[axis] = index->constant;
    }
    return true;
}

struct node *sampled(struct graph *graph, struct node *node, const int64_t *steps)
{
    struct arena scratch = {0};
    struct index_context indices = index_context(&scratch);
    struct extents shape = node->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = steps[axis] ? size_ceil_div(shape.dims[axis], steps[axis]) : SIZE(1);
    struct position position = position_of_variables(&indices, &shape);
    for (int axis = 0; axis < shape.rank; axis++)
        position.at[axis] =
            index_add(&indices, index_constant(&indices, 0), steps[axis], position.at[axis]);
    struct strided_map best = {0}, map = {0};
    struct node *source = node;
    for (int views = 0;; views++, node = node->inputs[0]) {
        if (as_strided(&position, node->shape.rank, &map)) {
            best = map;
            source = node;
        }
        if (views == MOST_VIEWS || !is_affine_view(node))
            break;
        position = position_in_input(&indices, node, &position);
    }
    arena_free(&scratch);
    return ir_strided(graph, source, shape, &best);
}

struct node *flipped(struct graph *graph, struct node *bytes)
{
    if (!bytes)
        return NULL;
    return ir_cast(graph,
                   ir_binary(graph, SCALAR_BIT_XOR, bytes, ir_integer(graph, bytes->dtype, 128)),
                   bytes->dtype == DTYPE_I8 ? DTYPE_U8 : DTYPE_I8);
}
