// Traces a kernel back to the operators of the document.
#include "codegen/planning.h"
#include "graph/query.h"

struct tracer {
    struct arena *arena;
    const struct fusion *fusion;
    struct table seen; // nodes and origins, by address
    origin_list origins;
};

static bool first_sight(struct tracer *tracer, const void *address)
{
    if (table_get(&tracer->seen, &address, sizeof address))
        return false;
    table_put(&tracer->seen, &address, sizeof address, tracer);
    return true;
}

// A view that only changes the layout for the operator that reads it is no work of that operator.
static bool shows_its_operator(const struct node *node)
{
    return node->origin && !node_shows_constant(node) &&
           (node->ends_operator || !is_affine_view(node));
}

static void trace(struct tracer *tracer, const struct node *node)
{
    if (!first_sight(tracer, node))
        return;
    for (int i = 0; i < node->input_count; i++)
        if (value_of(tracer->fusion, node->inputs[i])->placement == PLACE_INLINE)
            trace(tracer, node->inputs[i]);
    bool ends_another = is_affine_view(node) && node->inputs[0]->origin == node->origin;
    if (shows_its_operator(node) && !ends_another && first_sight(tracer, node->origin))
        list_push(tracer->arena, &tracer->origins, node->origin);
}

origin_list kernel_operators(struct arena *arena, const struct fusion *fusion,
                             const struct kernel *kernel)
{
    struct arena scratch = {0};
    struct tracer tracer = {.arena = arena, .fusion = fusion, .seen = {.arena = &scratch}};
    list_each (member, &kernel->members)
        trace(&tracer, member->node);
    const struct origin *own = kernel->members.items[0].node->origin;
    if (tracer.origins.count == 0 && own)
        list_push(arena, &tracer.origins, own);
    arena_free(&scratch);
    return tracer.origins;
}

const char *origin_name(const struct origin *origin)
{
    return origin->name && *origin->name ? origin->name : origin->op;
}
