#include "passes/siblings.h"

#include "base/table.h"
#include "base/text.h"
#include "graph/build.h"
#include "graph/query.h"
#include "graph/replace.h"
#include "graph/signature.h"
#include "graph/sizes/conditions.h"
#include "passes/position.h"
#include "passes/simplify.h"

// A product, and the pointwise work that only it feeds.
struct branch {
    struct node *product;
    struct node *bias;            // a constant that varies along the last axis alone; or NULL
    const struct node *transpose; // of the biased product, where the tail starts from that
    node_list tail; // the biased product, then the functions of it and of literals, in order
};

typedef LIST(struct branch *) branch_list;

struct note {
    struct node *user;     // any one of them
    struct branch *branch; // whose tail holds the node
    int uses_in_tail;
    const void *formula; // equal for equal functions of their biased products
    struct node *joined; // the same function of the joined product
};

struct merger {
    struct graph *graph;
    struct arena scratch;
    struct replacements replacements;
    struct note *notes; // by id
    struct table formulas, families, joins;
    branch_list branches;
};

static struct note *note_of(const struct merger *merger, const struct node *node)
{
    return &merger->notes[node->id];
}

static struct size last_extent(const struct node *node)
{
    return node->shape.rank ? node->shape.dims[node->shape.rank - 1] : SIZE(0);
}

static struct node *only_user(const struct merger *merger, const struct node *node)
{
    return node->users == 1 ? note_of(merger, node)->user : NULL;
}

static struct node *bias_added(const struct node *sum, const struct node *x)
{
    if (!sum || sum->primitive != PRIM_POINTWISE || sum->op != SCALAR_ADD)
        return NULL;
    struct node *other = sum->inputs[sum->inputs[0] == x];
    unsigned last_axis = 1U << (sum->shape.rank - 1);
    return node_shows_constant(other) && !(node_varying_axes(other) & ~last_axis) ? other : NULL;
}

static void add_to_tail(struct merger *merger, struct branch *branch, struct node *node)
{
    note_of(merger, node)->branch = branch;
    list_push(&merger->scratch, &branch->tail, node);
}

static void start_branch(struct merger *merger, struct node *product)
{
    struct branch *branch = arena_new(&merger->scratch, struct branch, 1);
    struct node *head = product, *next = only_user(merger, head);
    if (next && next->primitive == PRIM_RESHAPE && size_is(last_extent(next), last_extent(head))) {
        head = next;
        next = only_user(merger, head);
    }
    branch->product = product;
    branch->bias = bias_added(next, head);
    head = branch->bias ? next : head;
    next = only_user(merger, head);
    if (next && next->primitive == PRIM_STRIDED && is_one_to_one_view(next))
        branch->transpose = head = next;
    add_to_tail(merger, branch, head);
    list_push(&merger->scratch, &merger->branches, branch);
}

// The branch of which a pointwise node is a function, or NULL.
static struct branch *source_branch(const struct merger *merger, const struct node *node)
{
    struct branch *branch = NULL;
    for (int i = 0; i < node->input_count; i++) {
        struct branch *source = note_of(merger, node->inputs[i])->branch;
        if (node_literal(node->inputs[i]))
            continue;
        if (!source || (branch && branch != source))
            return NULL;
        branch = source;
    }
    return branch;
}

// The value of the first call with this key.
static void *first_value(struct table *table, const void *key, size_t size, void *value)
{
    void *first = table_get(table, key, size);
    if (!first)
        table_put(table, key, size, value);
    return first ? first : value;
}

static void extend_branch(struct merger *merger, struct node *node)
{
    struct branch *branch = source_branch(merger, node);
    if (!branch)
        return;
    // Equal literals are one node in a simplified graph.
    uintptr_t key[] = {node->op, node->dtype, 0, 0, 0};
    for (int i = 0; i < node->input_count; i++) {
        struct note *input = note_of(merger, node->inputs[i]);
        key[2 + i] = (uintptr_t)(input->branch ? input->formula : node_literal(node->inputs[i]));
        input->uses_in_tail++;
    }
    note_of(merger, node)->formula = first_value(&merger->formulas, key, sizeof key, node);
    add_to_tail(merger, branch, node);
}

static bool is_candidate(const struct node *node)
{
    bool is_product = (node->primitive == PRIM_MATMUL && !node->is_fourier) ||
                      (node->primitive == PRIM_CONV && node->conv.groups == 1);
    return is_product && !has_words(node) && !node->is_constant && node->inputs[1]->is_constant &&
           node->inputs[0]->users > 1;
}

static void find_branches(struct merger *merger)
{
    list_each (node, &merger->graph->nodes)
        for (int i = 0; i < (*node)->input_count; i++)
            note_of(merger, (*node)->inputs[i])->user = *node;
    list_each (node, &merger->graph->nodes) {
        if (is_candidate(*node))
            start_branch(merger, *node);
        else if ((*node)->primitive == PRIM_POINTWISE && !note_of(merger, *node)->branch)
            extend_branch(merger, *node);
    }
}

static struct node *branch_result(const struct branch *branch)
{
    return branch->tail.items[branch->tail.count - 1];
}

static bool has_one_result(const struct merger *merger, const struct branch *branch)
{
    for (int i = 0; i < branch->tail.count - 1; i++)
        if (branch->tail.items[i]->users != note_of(merger, branch->tail.items[i])->uses_in_tail)
            return false;
    return true;
}

// The queries' scale costs nothing in their reader's loads, so it need not keep them apart.
static void leave_out_scale(struct branch *branch)
{
    const struct node *result = branch_result(branch);
    if (branch->product->primitive == PRIM_MATMUL && branch->tail.count == 2 &&
        result->op == SCALAR_MUL)
        branch->tail.count = 1;
}

// Work on a slice cannot join the product's kernel, so it would take a launch of its own. So would
// a copy of the slice into a concat.
static bool would_lose_consumer(const struct merger *merger, const struct branch *branch)
{
    const struct node *node = branch_result(branch), *user = note_of(merger, node)->user;
    for (; user && is_one_to_one_view(user); user = note_of(merger, node)->user)
        node = user;
    if (!user || user->primitive != PRIM_POINTWISE)
        return user && user->primitive == PRIM_CONCAT && branch->product->primitive == PRIM_CONV;
    for (int i = 0; i < user->input_count; i++) {
        const struct node *other = user->inputs[i];
        if (other != node && !node_shows_constant(other) && other->primitive != PRIM_POINTWISE)
            return false;
        if (branch->product->primitive == PRIM_MATMUL && user->op == SCALAR_MUL &&
            node_literal(other))
            return false;
    }
    return true;
}

// The list of the branches that can be joined with this one.
static branch_list *family_of(struct merger *merger, const struct branch *branch)
{
    const struct node *product = branch->product;
    struct node like = *product;
    like.shape.rank = 0;
    struct signature key = node_signature(&like);
    key.words[key.count++] = product->inputs[0]->id;
    key.words[key.count++] = (intptr_t)note_of(merger, branch_result(branch))->formula;
    return first_value(&merger->families, key.words, (size_t)key.count * sizeof *key.words,
                       arena_new(&merger->scratch, branch_list, 1));
}

static struct node *bias_vector(struct graph *graph, const struct branch *branch)
{
    struct extents shape = EXTENTS(last_extent(branch->product));
    // Adding -0 changes no value.
    if (!branch->bias)
        return ir_broadcast(graph, ir_real(graph, branch->product->dtype, -0.0), shape);
    struct strided_map map = {0};
    int last = branch->bias->shape.rank - 1;
    for (int axis = 0; axis < last; axis++)
        map.from[axis] = -1;
    map.step[last] = 1;
    return ir_strided(graph, branch->bias, shape, &map);
}

static struct node *join_products(struct merger *merger, const branch_list *family)
{
    struct graph *graph = merger->graph;
    const struct node *first = family->items[0]->product;
    node_list weights = {0}, biases = {0};
    bool has_bias = false;
    list_each (branch, family) {
        list_push(&merger->scratch, &weights, (*branch)->product->inputs[1]);
        list_push(&merger->scratch, &biases, bias_vector(graph, *branch));
        has_bias |= (*branch)->bias != NULL;
    }
    bool is_conv = first->primitive == PRIM_CONV;
    struct node *all = ir_concat(graph, weights.items, weights.count, is_conv ? 0 : 2);
    struct node *product =
        is_conv ? ir_conv(graph, first->inputs[0], all, &first->conv.window, 1, first->conv.method)
                : ir_matmul(graph, first->inputs[0], all);
    if (!has_bias)
        return product;
    return ir_binary(graph, SCALAR_ADD, product, ir_concat(graph, biases.items, biases.count, 0));
}

static struct node *repeat_on_joined(struct merger *merger, const struct node *node)
{
    struct node *operands[3] = {0};
    for (int i = 0; i < node->input_count; i++) {
        const struct node *literal = node_literal(node->inputs[i]);
        operands[i] = literal ? merger->graph->nodes.items[literal->id]
                              : note_of(merger, node->inputs[i])->joined;
    }
    merger->graph->origin = node->origin;
    if (node->op == SCALAR_CAST)
        return ir_cast(merger->graph, operands[0], node->dtype);
    if (node->op == SCALAR_SELECT)
        return ir_select(merger->graph, operands[0], operands[1], operands[2]);
    return node->input_count == 1 ? ir_unary(merger->graph, node->op, operands[0])
                                  : ir_binary(merger->graph, node->op, operands[0], operands[1]);
}

static const struct origin *joint_origin(struct graph *graph, const branch_list *family)
{
    struct text names = {.arena = graph->arena};
    const struct origin *first = family->items[0]->product->origin;
    list_each (branch, family) {
        const struct origin *origin = (*branch)->product->origin;
        if (!first || !origin || !origin->name)
            return first;
        text_printf(&names, "%s%s", names.length ? " + " : "", origin->name);
    }
    struct origin joint = *first;
    joint.name = text_string(&names);
    return arena_copy(graph->arena, &joint, sizeof joint);
}

static struct node *as_result(struct graph *graph, const struct branch *branch, struct node *slice)
{
    const struct node *transpose = branch->transpose;
    if (!transpose)
        return ir_reshape(graph, slice, branch_result(branch)->shape);
    return ir_strided(graph, ir_reshape(graph, slice, transpose->inputs[0]->shape),
                      transpose->shape, &transpose->strided);
}

static bool join_family(struct merger *merger, const branch_list *family)
{
    struct graph *graph = merger->graph;
    const struct branch *first = family->items[0];
    graph->origin = joint_origin(graph, family);
    struct node *joined = join_products(merger, family);
    for (int i = 0; i < first->tail.count; i++) {
        joined = i ? repeat_on_joined(merger, first->tail.items[i]) : joined;
        note_of(merger, first->tail.items[i])->joined = joined;
    }
    int64_t start = 0;
    list_each (branch, family) {
        const struct node *product = (*branch)->product, *result = branch_result(*branch);
        graph->origin = product->origin;
        struct node *slice =
            ir_slice(graph, joined, product->shape.rank - 1, start, last_extent(product), 1);
        merger->replacements.of[result->id] = as_result(graph, *branch, slice);
        if (!merger->replacements.of[result->id])
            return false;
        start += last_extent(product).literal;
    }
    return true;
}

static bool is_worth_joining(const branch_list *family)
{
    struct size results = SIZE(0);
    int64_t weights = 0;
    list_each (branch, family) {
        results = size_add(results, node_count((*branch)->product));
        weights += typical_count((*branch)->product->inputs[1]);
    }
    return family->count > 1 && weights <= INT32_MAX && decide_at_most(results, INT32_MAX);
}

// Counts the families that join the same weights, as the uses of a shared layer do.
static int *joins_like(struct merger *merger, const branch_list *family)
{
    size_t count = (size_t)family->count;
    int *ids = arena_new(&merger->scratch, int, count);
    for (size_t i = 0; i < count; i++)
        ids[i] = family->items[i]->product->inputs[1]->id;
    return first_value(&merger->joins, ids, count * sizeof *ids,
                       arena_new(&merger->scratch, int, 1));
}

// A weight that anything else reads would be held twice: alone, and joined.
static bool owns_its_weights(struct merger *merger, const branch_list *family)
{
    int joins = *joins_like(merger, family);
    list_each (branch, family) {
        const struct node *weights = (*branch)->product->inputs[1];
        if (weights->users > joins)
            return false;
        for (; is_one_to_one_view(weights); weights = weights->inputs[0])
            if (weights->inputs[0]->users > 1)
                return false;
    }
    return true;
}

static bool use_replacements(struct merger *merger)
{
    struct graph *graph = merger->graph;
    if (graph->nodes.count == merger->replacements.count)
        return true;
    replace_everywhere(graph, merger->replacements);
    return simplify_graph(graph);
}

static bool join_families(struct merger *merger)
{
    LIST(branch_list *) families = {0};
    list_each (branch, &merger->branches) {
        leave_out_scale(*branch);
        if (!has_one_result(merger, *branch) || would_lose_consumer(merger, *branch))
            continue;
        branch_list *family = family_of(merger, *branch);
        if (family->count == 0)
            list_push(&merger->scratch, &families, family);
        list_push(&merger->scratch, family, *branch);
    }
    list_each (family, &families)
        ++*joins_like(merger, *family);
    list_each (family, &families)
        if (is_worth_joining(*family) && owns_its_weights(merger, *family) &&
            !join_family(merger, *family))
            return false;
    return true;
}

bool merge_sibling_products(struct graph *graph)
{
    struct merger merger = {.graph = graph};
    merger.replacements = replacements_for(&merger.scratch, graph);
    merger.formulas.arena = merger.families.arena = merger.joins.arena = &merger.scratch;
    merger.notes = arena_new(&merger.scratch, struct note, (size_t)graph->nodes.count);
    const struct origin *origin = graph->origin;
    find_branches(&merger);
    bool done = join_families(&merger) && use_replacements(&merger);
    graph->origin = origin;
    arena_free(&merger.scratch);
    return done;
}
