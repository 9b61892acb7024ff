#include "read/scopes.h"

#include "base/table.h"
#include "proto/subgraph.h"

// The names that a subgraph defines, which hide those around it.
struct scope {
    const struct scope *outer;
    struct table defined;
};

static void define(struct scope *scope, const msgpack_object *names)
{
    for (size_t i = 0; i < tree_count(names); i++) {
        msgpack_object *name = tree_at(names, i);
        if (name->type == MSGPACK_OBJECT_STR)
            table_put(&scope->defined, name->via.str.ptr, name->via.str.size, name);
    }
}

static bool is_free(const struct scope *scope, const msgpack_object *name)
{
    if (name->type != MSGPACK_OBJECT_STR || !name->via.str.size)
        return false;
    while (scope && !table_get(&scope->defined, name->via.str.ptr, name->via.str.size))
        scope = scope->outer;
    return !scope;
}

static void add_free(struct arena *arena, const struct scope *scope, const msgpack_object *names,
                     object_list *reads)
{
    for (size_t i = 0; i < tree_count(names); i++)
        if (is_free(scope, tree_at(names, i)))
            list_push(arena, reads, tree_at(names, i));
}

static void add_reads(struct arena *arena, const struct scope *outer, const msgpack_object *node,
                      object_list *reads)
{
    add_free(arena, outer, map_get(node, "inputs"), reads);
    for (size_t i = 0; i < attribute_count(node); i++) {
        const msgpack_object *graph = attribute_at(node, i), *nodes = map_get(graph, "nodes");
        if (!is_subgraph(graph))
            continue;
        struct scope scope = {outer, {.arena = arena}};
        define(&scope, map_get(graph, "inputs"));
        for (size_t j = 0; j < tree_count(nodes); j++)
            define(&scope, map_get(tree_at(nodes, j), "outputs"));
        for (size_t j = 0; j < tree_count(nodes); j++)
            add_reads(arena, &scope, tree_at(nodes, j), reads);
        add_free(arena, &scope, map_get(graph, "outputs"), reads);
    }
}

object_list node_reads(struct arena *arena, const msgpack_object *node)
{
    object_list reads = {0};
    add_reads(arena, NULL, node, &reads);
    return reads;
}

bool check_nesting(const msgpack_object *graph, int depth, struct error *error)
{
    const msgpack_object *nodes = map_get(graph, "nodes");
    for (size_t i = 0; i < tree_count(nodes); i++)
        for (size_t j = 0; j < attribute_count(tree_at(nodes, i)); j++) {
            const msgpack_object *value = attribute_at(tree_at(nodes, i), j);
            if (is_subgraph(value) && !check_nesting(value, depth + 1, error))
                return false;
        }
    return check_subgraph_depth(depth, error);
}
