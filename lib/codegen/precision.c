// Decides which floats are stored as half, within what passes/halves.h allows.
#include "codegen/family.h"
#include "codegen/planning.h"
#include "graph/query.h"
#include "graph/scalar.h"
#include "passes/halves.h"
#include "passes/tables.h"

struct readers {
    bool some_are_single; // kernels with no half root
    bool compare;         // its values, or copies of them, are compared with another tensor's
    bool score;           // it goes into a softmax's scores, and so may hold a mask
    bool pick_rows;       // as from an embedding table
    struct fate fate;
};

static bool has_half_root(const struct kernel *kernel)
{
    return kernel && kernel->root && kernel->root->stage->problem->half;
}

static bool compares_tensors(const struct node *node)
{
    return node->primitive == PRIM_POINTWISE && scalar_op_compares(node->op) &&
           node->inputs[0] != node->inputs[1] && !node_shows_constant(node->inputs[0]) &&
           !node_shows_constant(node->inputs[1]);
}

static bool copies_values(const struct node *node)
{
    if (node->primitive == PRIM_SCHEDULED)
        node = node->stage->problem->root;
    return node_only_picks(node) || (node->primitive == PRIM_POINTWISE && node->op == SCALAR_CAST);
}

// A Relu leaves nothing of a mask.
static bool reads_as_score(const struct node *node, int input, struct readers own)
{
    if (node->primitive == PRIM_SCHEDULED)
        return node->stage->problem->root->primitive == PRIM_ATTENTION &&
               node->stage->operands[input].use == OPERAND_INLINE;
    if (node->primitive == PRIM_REDUCE)
        return node->reduce.op == SCALAR_MAX;
    return own.score && (node->primitive != PRIM_POINTWISE || node->op != SCALAR_MAX);
}

// By node id.
static struct readers *find_readers(const struct fusion *fusion)
{
    struct readers *readers =
        arena_new(fusion->graph->arena, struct readers, (size_t)fusion->values.count);
    list_each (kernel, &fusion->kernels)
        list_each (read, &(*kernel)->reads)
            readers[read->node->id].some_are_single |= !has_half_root(*kernel);
    const struct fate *fates = find_fates(fusion->graph->arena, &fusion->sequence);
    for (int at = fusion->sequence.count - 1; at >= 0; at--) {
        const struct node *node = fusion->sequence.items[at];
        readers[node->id].fate = fates[node->id];
        if (picks_rows(node))
            readers[node->inputs[0]->id].pick_rows = true;
        const struct value *value = value_of(fusion, node);
        if (value->placement == PLACE_ASSEMBLED && value->whole)
            readers[value->whole->id].compare |= readers[node->id].compare;
        bool compare = compares_tensors(node) || (readers[node->id].compare && copies_values(node));
        for (int i = 0; i < node->input_count; i++) {
            readers[node->inputs[i]->id].compare |= compare;
            readers[node->inputs[i]->id].score |= reads_as_score(node, i, readers[node->id]);
        }
    }
    return readers;
}

static bool must_stay_single(const struct planning *planning, const struct node *node,
                             struct readers readers)
{
    // `x == MaxPool(x)` finds no peak if only one side has been rounded.
    if (readers.compare || (node->primitive == PRIM_SCHEDULED && node->stage->in_place))
        return true;
    return node->dtype == DTYPE_F32 &&
           (planning->options.precision == PRECISION_F32 || node->is_power);
}

// By id: whether a node is a float16 weight, or only picks among such weights and so loses nothing.
static bool *find_exact_halves(const struct fusion *fusion)
{
    bool *exact = arena_new(fusion->graph->arena, bool, (size_t)fusion->values.count);
    list_each (item, &fusion->sequence) {
        const struct node *node = *item;
        bool is_cast = node->primitive == PRIM_POINTWISE && node->op == SCALAR_CAST;
        bool picks = node_only_picks(node);
        for (int i = 0; picks && i < node->input_count; i++)
            picks = node->inputs[i]->dtype != DTYPE_F16 || exact[node->inputs[i]->id];
        exact[node->id] = node->is_constant && node->dtype == DTYPE_F16 &&
                          (node->input_count == 0 || is_cast || picks);
    }
    return exact;
}

static bool is_embedding(const struct value *value, struct readers readers)
{
    return value->placement == PLACE_FOLDED && readers.pick_rows && !readers.score &&
           readers.fate.meets_half_root && !readers.fate.needs_all_places;
}

// Half is for multiplicands, for the tables that they come from, and for what passes between their
// kernels, as a residual does.
// Masks, and whatever only reductions read, stay single.
static enum dtype dtype_in_memory(const struct planning *planning, const struct value *value,
                                  struct readers readers, bool is_exact_half)
{
    const struct node *node = value->node;
    if (value->placement == PLACE_INPUT || value->output >= 0 ||
        (node->dtype != DTYPE_F32 && node->dtype != DTYPE_F16))
        return node->dtype;
    if (value->storage != STORAGE_ANY)
        return value->storage == STORAGE_HALF ? DTYPE_F16 : DTYPE_F32;
    if (is_exact_half && value->placement == PLACE_FOLDED)
        return DTYPE_F16;
    if (must_stay_single(planning, node, readers))
        return DTYPE_F32;
    bool passes_between = value->placement == PLACE_COMPUTED && has_half_root(value->kernel) &&
                          !readers.some_are_single && !readers.score;
    return value->feeds_half_root || passes_between || is_embedding(value, readers) ? DTYPE_F16
                                                                                    : DTYPE_F32;
}

const enum dtype *dtypes_in_memory(const struct planning *planning)
{
    const struct fusion *fusion = planning->fusion;
    const struct readers *readers = find_readers(fusion);
    const bool *exact = find_exact_halves(fusion);
    enum dtype *dtypes = arena_new(fusion->graph->arena, enum dtype, (size_t)fusion->values.count);
    for (int id = 0; id < fusion->values.count; id++)
        dtypes[id] = dtype_in_memory(planning, &fusion->values.items[id], readers[id], exact[id]);
    return dtypes;
}
