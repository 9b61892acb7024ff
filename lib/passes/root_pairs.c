#include "passes/root_pairs.h"

#include "graph/build.h"
#include "graph/query.h"
#include "passes/position.h"

enum { MAX_REGION = 48 };
// With the roots' operands and a result, as many as a device with the fewest arguments takes.
enum { MAX_SIDE_TENSORS = 9 };

// The nodes from a root to an operand, inputs first, and those near by that do not depend on it.
struct region {
    const struct node *root;
    const struct node *nodes[MAX_REGION], *outside[MAX_REGION];
    int count, outside_count, visits;
};

static bool passes_on(const struct node *node)
{
    return !node->is_constant && (node->primitive == PRIM_POINTWISE || is_one_to_one_view(node));
}

// Of several roots the last is the likeliest to have no other reader.
static struct node *last_root(const struct node *node, int *budget)
{
    if (!node->is_constant && (node->primitive == PRIM_CONV || node->primitive == PRIM_POOL ||
                               node->primitive == PRIM_MATMUL))
        return (struct node *)node;
    struct node *last = NULL;
    for (int i = 0; passes_on(node) && i < node->input_count && --*budget > 0; i++) {
        struct node *root = last_root(node->inputs[i], budget);
        if (root && (!last || root->id > last->id))
            last = root;
    }
    return last;
}

static int find(const struct node *const *nodes, int count, const struct node *node)
{
    for (int i = 0; i < count; i++)
        if (nodes[i] == node)
            return i;
    return -1;
}

// Whatever this misses shows as a user outside the region, so giving up early is safe.
static bool collect(struct region *region, const struct node *node)
{
    if (find(region->nodes, region->count, node) >= 0)
        return true;
    if (find(region->outside, region->outside_count, node) >= 0 || region->visits == MAX_REGION)
        return false;
    bool inside = node == region->root;
    if (!inside && (!passes_on(node) || node->id < region->root->id))
        return false;
    region->visits++;
    for (int i = 0; node != region->root && i < node->input_count; i++)
        inside |= collect(region, node->inputs[i]);
    if (inside)
        region->nodes[region->count++] = node;
    else
        region->outside[region->outside_count++] = node;
    return inside;
}

static bool is_private(const struct region *region)
{
    int users[MAX_REGION] = {0};
    for (int i = 1; i < region->count; i++)
        for (int j = 0; j < region->nodes[i]->input_count; j++) {
            int input = find(region->nodes, region->count, region->nodes[i]->inputs[j]);
            if (input >= 0)
                users[input]++;
        }
    for (int i = 0; i < region->count - 1; i++)
        if (users[i] != region->nodes[i]->users)
            return false;
    return true;
}

// Takes one from `room` for each tensor that a kernel would read for the node.
static void count_tensors(const struct node *node, int *room, int *budget)
{
    bool is_map = node->primitive >= PRIM_RESHAPE && node->primitive <= PRIM_GATHER;
    if (!is_map || node->is_constant || --*budget <= 0) {
        *room -= !node_literal(node);
        return;
    }
    for (int i = 0; i < node->input_count && *room >= 0; i++)
        count_tensors(node->inputs[i], room, budget);
}

static bool has_few_side_inputs(const struct region *region)
{
    int room = MAX_SIDE_TENSORS, budget = 4 * MAX_REGION;
    for (int i = 1; i < region->count; i++)
        for (int j = 0; j < region->nodes[i]->input_count; j++)
            if (find(region->nodes, region->count, region->nodes[i]->inputs[j]) < 0)
                count_tensors(region->nodes[i]->inputs[j], &room, &budget);
    return room >= 0 && budget > 0;
}

// Whether every path from the operand reads the root at the operand's own position.
static bool is_aligned(struct index_context *indices, const struct region *region)
{
    struct position positions[MAX_REGION] = {{{0}}};
    bool known[MAX_REGION] = {false};
    int last = region->count - 1;
    positions[last] = position_of_variables(indices, &region->nodes[last]->shape);
    for (int i = last; i > 0; i--) {
        const struct node *node = region->nodes[i];
        struct position source =
            is_affine_view(node) ? position_in_input(indices, node, &positions[i]) : positions[i];
        for (int j = 0; j < node->input_count; j++) {
            int input = find(region->nodes, region->count, node->inputs[j]);
            if (input < 0)
                continue;
            if (known[input] &&
                !position_equal(&positions[input], &source, node->inputs[j]->shape.rank))
                return false;
            positions[input] = source;
            known[input] = true;
        }
    }
    struct position own = position_reshaped(indices, &positions[last], &region->nodes[last]->shape,
                                            &region->root->shape);
    return position_equal(&positions[0], &own, region->root->shape.rank);
}

struct node *root_before(const struct node *operand, int operand_users)
{
    int budget = 4 * MAX_REGION;
    struct node *root = last_root(operand, &budget);
    struct region region = {.root = root};
    if (!root || operand->users != operand_users ||
        !size_is(node_count(root), node_count(operand)) || !collect(&region, operand) ||
        !is_private(&region) || !has_few_side_inputs(&region))
        return NULL;
    struct arena scratch = {0};
    struct index_context indices = index_context(&scratch);
    bool aligned = is_aligned(&indices, &region);
    arena_free(&scratch);
    return aligned ? root : NULL;
}

struct node *ir_hole(struct graph *graph, const struct node *root)
{
    struct node *hole = ir_node(graph, PRIM_HOLE, root->dtype, root->shape, NULL, 0);
    if (hole)
        hole->origin = root->origin;
    return hole;
}

struct node *with_root_replaced(struct graph *graph, const struct node *operand,
                                const struct node *root, struct node *replacement)
{
    struct region region = {.root = root};
    struct node *copies[MAX_REGION] = {replacement};
    collect(&region, operand);
    for (int i = 1; i < region.count; i++) {
        const struct node *node = region.nodes[i];
        struct node *inputs[3] = {0};
        for (int j = 0; j < node->input_count; j++) {
            int input = find(region.nodes, region.count, node->inputs[j]);
            inputs[j] = input < 0 ? node->inputs[j] : copies[input];
        }
        copies[i] = ir_clone(graph, node, inputs);
    }
    return copies[region.count - 1];
}
