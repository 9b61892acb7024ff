// A document's node with its subgraphs. Bears a malformed one.
#pragma once

#include "base/arena.h"
#include "proto/tree.h"

typedef LIST(const msgpack_object *) object_list;

// Its inputs, and the names that its subgraphs take from around it. A name may come more than once.
object_list node_reads(struct arena *arena, const msgpack_object *node);

// Refuses subgraphs that lie too deep. The document's own graph has depth 0.
bool check_nesting(const msgpack_object *graph, int depth, struct error *error);

static inline size_t attribute_count(const msgpack_object *node)
{
    const msgpack_object *attrs = map_get(node, "attrs");
    return attrs && attrs->type == MSGPACK_OBJECT_MAP ? attrs->via.map.size : 0;
}

static inline msgpack_object *attribute_at(const msgpack_object *node, size_t index)
{
    return &map_get(node, "attrs")->via.map.ptr[index].val;
}
