#include "graph/codes.h"

#include "graph/checks.h"

#include <inttypes.h>

static struct node *with_fields(struct graph *graph, enum primitive primitive, enum dtype dtype,
                                struct node *x, struct size last, struct fields fields)
{
    struct extents shape = x->shape;
    shape.dims[shape.rank - 1] = last;
    struct node *node = checked_node(graph, primitive, dtype, shape, &x, 1);
    if (is_computed(node))
        node->fields = fields;
    return node;
}

struct node *ir_pack(struct graph *graph, struct node *codes, enum dtype word, struct fields fields)
{
    if (!codes || !check_axis(graph, codes, 0))
        return NULL;
    struct size last = codes->shape.dims[codes->shape.rank - 1], words;
    if (!size_divides(fields_in(word, fields), last, &words))
        return refuse(graph, "%" PRId64 " codes do not fill whole words", size_example(last));
    return with_fields(graph, PRIM_PACK, word, codes, words, fields);
}

struct node *ir_unpack(struct graph *graph, struct node *words, enum dtype code,
                       struct fields fields)
{
    if (!words || !check_axis(graph, words, 0))
        return NULL;
    struct size last = words->shape.dims[words->shape.rank - 1];
    return with_fields(graph, PRIM_UNPACK, code, words,
                       size_mul(last, fields_in(words->dtype, fields)), fields);
}

struct node *ir_resident(struct graph *graph, struct node *constant)
{
    return constant ? ir_node(graph, PRIM_RESIDENT, constant->dtype, constant->shape, &constant, 1)
                    : NULL;
}
