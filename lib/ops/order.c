#include "ops/order.h"

struct sorter {
    struct arena *arena;
    struct error *error;
    struct unordered graph;
    operation_list *live, stack;
};

static bool enter(struct sorter *sorter, struct value *value, bool is_live)
{
    if (!value)
        return true;
    if (value->depth < sorter->graph.depth) {
        if (is_live)
            list_push(sorter->arena, &sorter->graph.owner->captures, value);
        return true;
    }
    value->is_live |= is_live;
    struct operation *producer = value->producer;
    if (!producer || producer->state == VISITED)
        return true;
    if (producer->state == VISITING) {
        fail(sorter->error, ERROR_INVALID_GRAPH,
             "the graph has a cycle: '%.200s' depends on itself", value->name);
        return fail_at(sorter->error, producer);
    }
    producer->state = VISITING;
    producer->is_live = is_live;
    list_push(sorter->arena, &sorter->stack, producer);
    return true;
}

// Depth first, on a stack of its own: a chain may be any length.
static bool visit(struct sorter *sorter, const value_list *values, bool are_live)
{
    list_each (value, values) {
        if (!enter(sorter, *value, are_live))
            return false;
        while (sorter->stack.count) {
            struct operation *top = sorter->stack.items[sorter->stack.count - 1];
            if (top->next_input < top->inputs.count + top->captures.count) {
                int next = top->next_input++, captured = next - top->inputs.count;
                if (!enter(sorter,
                           captured < 0 ? top->inputs.items[next] : top->captures.items[captured],
                           are_live))
                    return false;
                continue;
            }
            top->state = VISITED;
            sorter->stack.count--;
            if (are_live)
                list_push(sorter->arena, sorter->live, top);
        }
    }
    return true;
}

bool order_operations(struct arena *arena, struct unordered graph, operation_list *live,
                      struct error *error)
{
    struct sorter sorter = {arena, error, graph, .live = live};
    if (!visit(&sorter, graph.outputs, true))
        return false;
    list_each (operation, graph.operations)
        if (!visit(&sorter, &(*operation)->outputs, false))
            return false;
    return true;
}
