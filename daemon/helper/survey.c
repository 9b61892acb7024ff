#include "daemon/helper/survey.h"

#include "codegen/planner.h"

#include <stdlib.h>

static int by_place(const void *first, const void *second)
{
    const struct origin *a = ((const struct obstacle *)first)->origin;
    const struct origin *b = ((const struct obstacle *)second)->origin;
    return a->place != b->place ? a->place - b->place : a->number - b->number;
}

// One for each of the document's own nodes.
static void put_obstacles(struct message *reply, obstacle_list *obstacles)
{
    if (obstacles->count)
        qsort(obstacles->items, (size_t)obstacles->count, sizeof *obstacles->items, by_place);
    open_array(reply, "obstacles");
    list_each (obstacle, obstacles) {
        if (obstacle > obstacles->items && obstacle[-1].origin->place == obstacle->origin->place)
            continue;
        open_map(reply, NULL);
        put_int(reply, "node", obstacle->origin->place);
        put_string(reply, "name", obstacle->origin->name);
        put_string(reply, "reason", obstacle->reason);
        close_nested(reply);
    }
    close_nested(reply);
}

static void find_doubles(const struct graph *graph, obstacle_list *obstacles)
{
    list_each (item, &graph->nodes) {
        const struct node *node = *item;
        bool has_doubles = needs_doubles(node);
        for (int i = 0; i < node->input_count; i++)
            has_doubles |= needs_doubles(node->inputs[i]);
        if (has_doubles && node->origin)
            list_push(graph->arena, obstacles,
                      (struct obstacle){node->origin, "float64, which the device does not have"});
    }
}

static void put_work(struct message *reply, const struct plan *plan)
{
    int64_t flops = 0, bytes = 0;
    list_each (launch, &plan->launches)
        flops += launch->flops;
    list_each (port, &plan->inputs)
        bytes += port->bytes;
    list_each (port, &plan->outputs)
        bytes += port->bytes;
    put_int(reply, "flops", flops);
    put_int(reply, "port_bytes", bytes);
}

bool survey_graph(struct arena *arena, const struct compile_request *request, name_list *needed,
                  struct message *reply, struct error *error)
{
    obstacle_list obstacles = {0};
    struct lower_request lower = request->lower;
    struct sizes *unsuited;
    lower.obstacles = &obstacles;
    struct graph *graph = lower_or_refuse(arena, &lower, needed, &unsuited, error);
    if (graph && !request->target->has_fp64)
        find_doubles(graph, &obstacles);
    put_obstacles(reply, &obstacles);
    if (obstacles.count || !graph)
        return obstacles.count || (unsuited && needed->count);
    struct plan plan = {0};
    struct plan_options options = {request->target, request->precision, request->unfused,
                                   .plain = request->plain};
    if (!plan_graph(graph, &options, &plan))
        return false;
    put_work(reply, &plan);
    return true;
}
