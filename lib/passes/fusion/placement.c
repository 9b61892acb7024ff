// Gives each node its placement, and adds a copy wherever a tensor must lie in memory in a set way:
// an output, a part of an assembled concat, a root's operand. Most copies then join the kernel that
// computes their input, and cost nothing.
#include "graph/codes.h"
#include "graph/query.h"
#include "passes/fusion/cost.h"
#include "passes/fusion/fusion.h"
#include "passes/layout.h"
#include "passes/node_cost.h"
#include "passes/quantized/coded.h"
#include "passes/tables.h"

enum { MAX_INLINED_VIEWS = 48 };
// A result that goes into more concats, as in a dense block, is not stored into each.
enum { MAX_CONCATS_OF_A_PART = 2 };

struct facts {
    int leaves, views;      // of the tree that inlining it would evaluate
    bool has_hole;          // lies between two roots of one kernel
    bool follows_root;      // could be computed in a root's kernel
    bool is_of_sizes;       // one value, inlined, that comes from open sizes and literals
    bool feeds_reduce;      // directly
    int concats;            // that it is a part of
    struct node *longest;   // of those that it begins
    struct node *extension; // of a concat in a dense block: the one that it lies at the start of
    struct node **parts;    // of an assembled concat: their copies, as far as they are made
    int reads_by_roots;     // how often roots load each element, through views
    int row_pickers;        // among its users
    enum operand_storage storage; // in which a root wants it
    LIST(int) outputs;
    struct node *copies[3]; // row-major, by enum operand_storage
};

struct assigner {
    struct fusion *fusion;
    struct arena scratch;
    LIST(struct facts) facts; // by node id
};

static struct facts *facts_of(const struct assigner *assigner, const struct node *node)
{
    return &assigner->facts.items[node->id];
}

static void add_value(struct assigner *assigner, struct node *node, struct order order)
{
    struct fusion *fusion = assigner->fusion;
    list_push(fusion->graph->arena, &fusion->values,
              (struct value){node, PLACE_COMPUTED, order, .output = -1});
    list_push(&assigner->scratch, &assigner->facts, (struct facts){.leaves = 1});
}

// A copy is a reshape to the same shape, which no builder would make.
static struct node *add_copy(struct assigner *assigner, struct node *source, struct order order)
{
    struct fusion *fusion = assigner->fusion;
    struct arena *arena = fusion->graph->arena;
    struct node *copy = arena_new(arena, struct node, 1);
    *copy = (struct node){.primitive = PRIM_RESHAPE,
                          .dtype = source->dtype,
                          .shape = source->shape,
                          .input_count = 1,
                          .origin = source->origin,
                          .id = fusion->values.count,
                          .users = 1};
    copy->inputs = arena_new(arena, struct node *, 1);
    copy->inputs[0] = source;
    add_value(assigner, copy, order);
    list_push(arena, &fusion->sequence, copy);
    return copy;
}

// Whether the offset moves by `unit` with the axis's variable, and depends on it in no other way.
static bool has_unit_step(const struct index *offset, const struct extents *shape, int axis,
                          int unit)
{
    bool is_unit = size_is(shape->dims[axis], 1);
    for (int i = 0; i < offset->term_count; i++) {
        const struct atom *atom = offset->terms[i].atom;
        if (atom->tags >> axis & 1 && atom->kind != ATOM_VARIABLE)
            return false;
        if (atom->tags >> axis & 1)
            is_unit = size_is(offset->terms[i].factor, unit);
    }
    return is_unit;
}

// For a concat that is the start of a longer one, that one.
static struct source_place find_memory(struct fusion *fusion, const struct node *node,
                                       const struct position *position)
{
    struct source_place place = find_source(fusion, &fusion->indices, node, position);
    if (place.tensor && place.tensor->whole)
        place.tensor = value_of(fusion, place.tensor->whole);
    return place;
}

static const struct index *offset_in(struct index_context *indices, struct source_place place)
{
    const struct extents *shape = &place.tensor->node->shape;
    return index_dot(indices, &place.position, strides_in_order(shape, &place.tensor->order).of,
                     shape->rank);
}

// The tensor in memory that an operand is a view of, if that view suits its use; else NULL.
static struct value *tensor_for_use(struct fusion *fusion, const struct node *operand,
                                    enum operand_use use)
{
    struct index_context *indices = &fusion->indices;
    const struct extents *shape = &operand->shape;
    struct position variables = position_of_variables(indices, shape);
    struct source_place place = find_memory(fusion, operand, &variables);
    if (!place.tensor)
        return NULL;
    const struct index *offset = offset_in(indices, place);
    if (use == OPERAND_DENSE) {
        struct order row_major = order_row_major();
        const struct index *dense =
            index_dot(indices, &variables, strides_in_order(shape, &row_major).of, shape->rank);
        return offset == index_add(indices, index_constant(indices, 0), place.width, dense)
                   ? place.tensor
                   : NULL;
    }
    bool is_transposed_matrix = use == OPERAND_ANY && shape->rank == 3 &&
                                !size_is(shape->dims[1], 1) &&
                                has_unit_step(offset, shape, 1, place.width);
    bool suits = !shape->rank || has_unit_step(offset, shape, shape->rank - 1, place.width) ||
                 is_transposed_matrix;
    return suits ? place.tensor : NULL;
}

static bool allows_storage(const struct value *tensor, enum operand_storage storage)
{
    if (storage == STORAGE_ANY || !dtype_is_float(tensor->node->dtype))
        return true;
    if (tensor->placement == PLACE_INPUT || tensor->output >= 0)
        return (tensor->node->dtype == DTYPE_F16) == (storage == STORAGE_HALF);
    if (tensor->node->primitive == PRIM_SCHEDULED && tensor->node->stage->in_place)
        return storage == STORAGE_SINGLE;
    return tensor->storage == STORAGE_ANY || tensor->storage == storage;
}

static struct node *operand_copy(struct assigner *assigner, const struct node *root,
                                 struct node *operand, enum operand_storage storage)
{
    struct node *copy = facts_of(assigner, operand)->copies[storage];
    if (copy && (!assigner->fusion->unfused || operand->is_constant) &&
        allows_storage(value_of(assigner->fusion, copy), storage)) {
        copy->users++;
        operand->users--;
        return copy;
    }
    copy = add_copy(assigner, operand, order_row_major());
    copy->origin = root->origin;
    copy->prepares = operand->prepares || facts_of(assigner, operand)->views <= 1;
    copy->is_constant = operand->is_constant;
    if (copy->is_constant)
        value_of(assigner->fusion, copy)->placement = PLACE_FOLDED;
    facts_of(assigner, operand)->copies[storage] = copy;
    return copy;
}

// A pixel of a few channels is one word, which is better put together from planes than stored
// byte by byte. Other bytes must lie as whole, aligned words.
static void satisfy_pack(struct assigner *assigner, struct node *pack)
{
    enum { MOST_GATHERED_BYTES = 4 };
    struct fusion *fusion = assigner->fusion;
    struct node *codes = pack->inputs[0];
    struct value *tensor = tensor_for_use(fusion, codes, OPERAND_PLAIN);
    if (!tensor && size_at_most(codes->shape.dims[codes->shape.rank - 1], MOST_GATHERED_BYTES))
        return;
    value_of(fusion, pack)->is_in_place = true;
    value_of(fusion, pack)->placement = PLACE_INLINE;
    struct position words = position_of_variables(&fusion->indices, &pack->shape);
    struct source_place place = find_memory(fusion, pack, &words);
    if (!tensor || index_alignment(offset_in(&fusion->indices, place)) % place.width != 0) {
        pack->inputs[0] = operand_copy(assigner, pack, codes, STORAGE_ANY);
        tensor = value_of(fusion, pack->inputs[0]);
    }
    tensor->must_be_stored = true;
}

// Codes are decoded by whoever reads them, so that they stay small in memory.
static bool is_decoded(const struct fusion *fusion, const struct node *node)
{
    while (value_of(fusion, node)->placement == PLACE_INLINE &&
           (is_affine_view(node) || node->primitive == PRIM_PAD || node_applies(node, SCALAR_CAST)))
        node = node->inputs[0];
    return node->primitive == PRIM_RESIDENT || (value_of(fusion, node)->placement == PLACE_INLINE &&
                                                node_applies(node, SCALAR_DEQUANTIZE));
}

static void satisfy_operand(struct assigner *assigner, struct node *root, int number)
{
    struct operand_policy policy = root->stage->operands[number];
    struct node *operand = root->inputs[number];
    if (policy.use == OPERAND_INLINE ||
        (policy.use == OPERAND_ANY && is_decoded(assigner->fusion, operand)))
        return;
    if (policy.use == OPERAND_ANY)
        policy.storage = STORAGE_ANY;
    struct value *tensor =
        operand->is_constant ? NULL : tensor_for_use(assigner->fusion, operand, policy.use);
    if (!tensor || !allows_storage(tensor, policy.storage)) {
        root->inputs[number] = operand_copy(assigner, root, operand, policy.storage);
        tensor = value_of(assigner->fusion, root->inputs[number]);
    }
    tensor->feeds_half_root |= root->stage->problem->half;
    tensor->must_be_stored |= policy.use != OPERAND_ANY;
    if (policy.storage != STORAGE_ANY)
        tensor->storage = policy.storage;
}

static int most_inlined_parts(const struct fusion *fusion)
{
    return max_kernel_tensors(fusion) / 2;
}

// Parts that roots can store in place are free. One other part is worth a kernel where a root
// would otherwise pick among the parts at every load.
static bool should_assemble(const struct assigner *assigner, const struct node *concat)
{
    const struct fusion *fusion = assigner->fusion;
    const struct facts *facts = facts_of(assigner, concat);
    if (facts->extension || facts->leaves > most_inlined_parts(fusion) ||
        facts->views > 2 * MAX_INLINED_VIEWS)
        return true;
    if (fusion->unfused)
        return false;
    int copied = 0;
    for (int i = 0; i < concat->input_count; i++) {
        const struct facts *part = facts_of(assigner, concat->inputs[i]);
        if (part->concats > MAX_CONCATS_OF_A_PART)
            return false;
        copied += !part->follows_root;
    }
    double picking =
        (double)facts->reads_by_roots * (double)typical_count(concat) * node_cost(concat);
    return copied == 0 ||
           (copied == 1 && !cheaper_than_a_pass(fusion->target, picking, typical_count(concat)));
}

static struct node *add_part(struct assigner *assigner, struct node *source,
                             const struct node *whole, struct size start)
{
    struct node *copy = add_copy(assigner, source, value_of(assigner->fusion, whole)->order);
    struct value *part = value_of(assigner->fusion, copy);
    copy->origin = whole->origin;
    part->must_be_stored = true;
    part->whole = whole;
    part->start = start;
    return copy;
}

static void assemble(struct assigner *assigner, struct node *concat)
{
    struct fusion *fusion = assigner->fusion;
    const struct facts *facts = facts_of(assigner, concat);
    const struct node *whole = facts->extension ? facts->extension : concat;
    struct value *value = value_of(fusion, concat);
    if (!facts->extension && facts->outputs.count == 1 && concat->users == 1) {
        value->output = facts->outputs.items[0];
        value->order = order_row_major();
    }
    value->whole = whole == concat ? NULL : whole;
    struct node **parts = facts_of(assigner, whole)->parts;
    if (!parts)
        parts = facts_of(assigner, whole)->parts =
            arena_new(&assigner->scratch, struct node *, (size_t)whole->input_count);
    struct size start = SIZE(0);
    for (int i = 0; i < concat->input_count; i++) {
        if (!parts[i])
            parts[i] = add_part(assigner, concat->inputs[i], whole, start);
        concat->inputs[i] = parts[i];
        start = size_add(start, parts[i]->shape.dims[concat->concat_axis]);
    }
}

static bool begins(const struct node *concat, const struct node *longer)
{
    bool holds = concat->concat_axis == longer->concat_axis && concat->is_power == longer->is_power;
    for (int i = 0; holds && i < concat->input_count; i++)
        holds = concat->inputs[i] == longer->inputs[i];
    return holds;
}

// Each concat of a dense block has one more part than the last, so all can lie in the longest. A
// GPU would wait for memory in each branch that picks a part. A CPU reads the parts faster where
// they lie, as long as one kernel can take them all.
static void find_extensions(struct assigner *assigner)
{
    const struct fusion *fusion = assigner->fusion;
    if (fusion->unfused)
        return;
    int most_apart = fusion->target->kind == TARGET_CPU ? most_inlined_parts(fusion) : 0;
    list_each (item, &fusion->graph->nodes) {
        struct node *node = *item;
        if (node->primitive != PRIM_CONCAT || node->is_constant)
            continue;
        const struct facts *first = facts_of(assigner, node->inputs[0]);
        if (first->concats > MAX_CONCATS_OF_A_PART && node != first->longest &&
            begins(node, first->longest) && first->longest->input_count > most_apart)
            facts_of(assigner, node)->extension = facts_of(assigner, first->longest)->extension =
                first->longest;
    }
}

static bool is_of_sizes(const struct assigner *assigner, const struct node *node)
{
    bool is_cheap =
        node->primitive == PRIM_POINTWISE ? !node_is_expensive(node) : is_affine_view(node);
    for (int i = 0; i < node->input_count; i++)
        is_cheap &= facts_of(assigner, node->inputs[i])->is_of_sizes;
    return is_cheap || node->primitive == PRIM_SIZE || node->primitive == PRIM_LITERAL;
}

static void gather_facts(struct assigner *assigner, const struct node *node)
{
    struct facts *facts = facts_of(assigner, node);
    facts->leaves = 0;
    facts->views = 1;
    facts->is_of_sizes = is_of_sizes(assigner, node);
    facts->has_hole = node->primitive == PRIM_HOLE;
    bool passes_on = node->primitive == PRIM_POINTWISE || is_one_to_one_view(node);
    for (int i = 0; i < node->input_count; i++) {
        const struct facts *input = facts_of(assigner, node->inputs[i]);
        facts->leaves += input->leaves;
        facts->views += input->views;
        facts->has_hole |= input->has_hole && node->primitive != PRIM_SCHEDULED;
        facts->follows_root |= input->follows_root && passes_on;
    }
    if (node->primitive == PRIM_SCHEDULED)
        facts->follows_root = !node->stage->is_partial && !node->stage->in_place;
}

// A table of which only rows are read is held whole, so that it is the same for every shape.
static bool reads_table_in_place(const struct assigner *assigner, const struct node *node)
{
    return picks_rows(node) && node->inputs[0]->primitive == PRIM_WEIGHT &&
           dtype_is_float(node->dtype) &&
           facts_of(assigner, node->inputs[0])->row_pickers == node->inputs[0]->users;
}

// Broadcasts stay views, so that their elements are not stored many times over.
static enum placement placement_of_constant(const struct assigner *assigner,
                                            const struct node *node)
{
    if (node->primitive == PRIM_LITERAL || shows_packed_weight(node) ||
        reads_table_in_place(assigner, node))
        return PLACE_INLINE;
    bool is_view = is_affine_view(node);
    if ((!is_view && node->primitive != PRIM_UNPACK) ||
        facts_of(assigner, node)->views > MAX_INLINED_VIEWS)
        return PLACE_FOLDED;
    const struct node *input = node->inputs[0];
    bool stays = (is_view && typical_count(node) > typical_count(input)) ||
                 value_of(assigner->fusion, input)->placement == PLACE_INLINE;
    return stays ? PLACE_INLINE : PLACE_FOLDED;
}

// A square that only a sum reads is better taken by the sum's kernel than stored by the producer's.
static bool is_power_for_reduce(const struct assigner *assigner, const struct node *node)
{
    bool is_power = node->op == SCALAR_POW
                        ? node_shows_constant(node->inputs[1])
                        : node->op == SCALAR_MUL && node->inputs[0] == node->inputs[1];
    return is_power && node->users == 1 && facts_of(assigner, node)->feeds_reduce;
}

// Each reader takes the codes themselves, which are the smaller.
static bool decodes(const struct node *node)
{
    bool narrows = node_applies(node, SCALAR_CAST) && node->dtype == DTYPE_F16;
    return node_applies(narrows ? under_views(node->inputs[0]) : node, SCALAR_DEQUANTIZE);
}

static enum placement placement_of(struct assigner *assigner, struct node *node)
{
    const struct facts *facts = facts_of(assigner, node);
    if (node->primitive == PRIM_INPUT)
        return PLACE_INPUT;
    if (node->primitive == PRIM_IOTA || node->primitive == PRIM_SIZE)
        return PLACE_INLINE;
    if (node->is_constant)
        return placement_of_constant(assigner, node);
    if (node->primitive == PRIM_RESIDENT)
        return PLACE_FOLDED;
    if (facts->has_hole || packs_in_place(assigner->fusion, node))
        return PLACE_INLINE;
    if (node->primitive == PRIM_CONCAT && should_assemble(assigner, node))
        return PLACE_ASSEMBLED;
    if (node->primitive == PRIM_SCHEDULED || node->primitive == PRIM_REDUCE ||
        (assigner->fusion->unfused && node->ends_operator))
        return PLACE_COMPUTED;
    // Arithmetic on sizes alone is the same for every work-item, and is not worth a launch.
    if (node->primitive == PRIM_POINTWISE && !facts->is_of_sizes && !decodes(node))
        return is_power_for_reduce(assigner, node) ? PLACE_INLINE : PLACE_COMPUTED;
    bool too_large = facts->views > MAX_INLINED_VIEWS ||
                     facts->leaves > max_kernel_tensors(assigner->fusion) / 4;
    return too_large ? PLACE_COMPUTED : PLACE_INLINE;
}

static void add_outputs(struct assigner *assigner, struct node *node)
{
    if (size_is(node_count(node), 0) || value_of(assigner->fusion, node)->output >= 0)
        return;
    for (int i = 0; i < facts_of(assigner, node)->outputs.count; i++) {
        const struct node *copy = add_copy(assigner, node, order_row_major());
        struct value *value = value_of(assigner->fusion, copy);
        value->output = facts_of(assigner, node)->outputs.items[i];
        value->must_be_stored = true;
    }
}

static void assign(struct assigner *assigner, struct node *node)
{
    struct fusion *fusion = assigner->fusion;
    if (node->primitive == PRIM_SCHEDULED)
        for (int i = 0; i < node->input_count; i++)
            satisfy_operand(assigner, node, i);
    if (node->primitive == PRIM_PACK && !node->is_constant)
        satisfy_pack(assigner, node);
    if (shows_packed_weight(node))
        node->inputs[0] = operand_copy(assigner, node, node->inputs[0],
                                       facts_of(assigner, node->inputs[0])->storage);
    gather_facts(assigner, node);
    enum placement placement = value_of(fusion, node)->placement = placement_of(assigner, node);
    if (placement == PLACE_ASSEMBLED)
        assemble(assigner, node);
    // What lies between two roots is inlined at any size, so its counts would only overflow.
    if (placement != PLACE_INLINE || facts_of(assigner, node)->has_hole) {
        facts_of(assigner, node)->leaves = 1;
        facts_of(assigner, node)->views = 0;
        facts_of(assigner, node)->is_of_sizes = false;
    }
    list_push(fusion->graph->arena, &fusion->sequence, node);
    add_outputs(assigner, node);
}

static void note_uses(struct assigner *assigner, struct node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        struct facts *input = facts_of(assigner, node->inputs[i]);
        int reads = is_affine_view(node) ? facts_of(assigner, node)->reads_by_roots : 0;
        if (node->primitive == PRIM_SCHEDULED) {
            struct operand_policy policy = node->stage->operands[i];
            reads = policy.reads + 1;
            input->storage = policy.use == OPERAND_ANY ? STORAGE_ANY : policy.storage;
        }
        input->row_pickers += i == 0 && picks_rows(node);
        if (reads > input->reads_by_roots)
            input->reads_by_roots = reads;
        input->concats += node->primitive == PRIM_CONCAT;
        if (node->primitive == PRIM_CONCAT && i == 0 &&
            (!input->longest || node->input_count > input->longest->input_count))
            input->longest = node;
        input->feeds_reduce |= node->primitive == PRIM_REDUCE;
    }
}

void assign_placements(struct fusion *fusion)
{
    struct graph *graph = fusion->graph;
    struct assigner assigner = {.fusion = fusion};
    const struct order *orders = choose_layouts(graph);
    int room = graph->nodes.count + graph->nodes.count / 4; // for the copies too, as a rule
    list_reserve(graph->arena, &fusion->values, room);
    list_reserve(&assigner.scratch, &assigner.facts, room);
    list_each (node, &graph->nodes)
        add_value(&assigner, *node, orders[(*node)->id]);
    for (int id = graph->nodes.count - 1; id >= 0; id--)
        note_uses(&assigner, graph->nodes.items[id]);
    find_extensions(&assigner);
    for (int i = 0; i < graph->outputs.count; i++)
        list_push(&assigner.scratch, &facts_of(&assigner, graph->outputs.items[i].node)->outputs,
                  i);
    list_each (node, &graph->nodes)
        assign(&assigner, *node);
    arena_free(&assigner.scratch);
}
