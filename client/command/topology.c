#include "client/command/topology.h"

#include "read/scopes.h"

#include <string.h>

struct node *maker_of(const struct topology *topology, const char *tensor)
{
    return table_get(&topology->makers, tensor, strlen(tensor));
}

static word_list names_in(struct topology *topology, const msgpack_object *list)
{
    word_list names = {0};
    for (size_t i = 0; i < tree_count(list); i++) {
        const char *name = tree_to_string(&topology->job->model.tree, tree_at(list, i));
        if (*name)
            list_push(topology->job->arguments->arena, &names, name);
    }
    return names;
}

static word_list names_read(struct topology *topology, const msgpack_object *node)
{
    struct arena *arena = topology->job->arguments->arena;
    object_list reads = node_reads(arena, node);
    word_list names = {0};
    list_each (name, &reads)
        list_push(arena, &names, tree_to_string(&topology->job->model.tree, *name));
    return names;
}

// Depth first, without recursion, since a graph may be one long chain.
static void sort_from(struct topology *topology, struct node *root)
{
    LIST(struct node *) stack = {0};
    root->visited = true;
    list_push(topology->job->arguments->arena, &stack, root);
    while (stack.count) {
        struct node *node = stack.items[stack.count - 1], *next = NULL;
        list_each (input, &node->inputs) {
            struct node *maker = maker_of(topology, *input);
            next = !next && maker && !maker->visited ? maker : next;
            node->varies |= maker ? maker->varies : job_input_named(topology->job, *input) != NULL;
        }
        if (next) {
            next->visited = true;
            list_push(topology->job->arguments->arena, &stack, next);
        } else {
            list_push(topology->job->arguments->arena, &topology->order,
                      stack.items[--stack.count]);
        }
    }
}

void topology_read(struct topology *topology, struct job *job)
{
    *topology = (struct topology){.job = job, .makers.arena = job->arguments->arena};
    struct tree *tree = &topology->job->model.tree;
    const msgpack_object *list = tree_get(&topology->job->model.document, "nodes");
    struct node *nodes = arena_new(topology->job->arguments->arena, struct node, tree_count(list));
    for (size_t i = 0; i < tree_count(list); i++) {
        const msgpack_object *map = tree_at(list, i);
        nodes[i] = (struct node){tree_text(tree, map, "op"), tree_text(tree, map, "name"),
                                 .inputs = names_read(topology, map),
                                 .outputs = names_in(topology, map_get(map, "outputs"))};
        list_each (output, &nodes[i].outputs)
            table_put(&topology->makers, *output, strlen(*output), &nodes[i]);
    }
    for (size_t i = 0; i < tree_count(list); i++)
        if (!nodes[i].visited)
            sort_from(topology, &nodes[i]);
}

void stamp_ancestry(struct topology *topology, struct node *last)
{
    last->stamp = ++topology->stamp;
    for (int i = topology->order.count - 1; i >= 0; i--) {
        if (topology->order.items[i]->stamp != topology->stamp)
            continue;
        list_each (input, &topology->order.items[i]->inputs)
            if (maker_of(topology, *input))
                maker_of(topology, *input)->stamp = topology->stamp;
    }
}
