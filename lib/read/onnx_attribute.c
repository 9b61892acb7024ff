#include "read/onnx_attribute.h"

enum attribute_type {
    ATTRIBUTE_UNDEFINED,
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_INT,
    ATTRIBUTE_STRING,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_INTS,
    ATTRIBUTE_STRINGS,
};

// The oldest files leave the type out.
static int attribute_type(const Onnx__Attribute *attribute)
{
    const bool present[] = {
        [ATTRIBUTE_FLOAT] = attribute->has_f,  [ATTRIBUTE_INT] = attribute->has_i,
        [ATTRIBUTE_STRING] = attribute->has_s, [ATTRIBUTE_TENSOR] = attribute->t,
        [ATTRIBUTE_GRAPH] = attribute->g,      [ATTRIBUTE_FLOATS] = attribute->n_floats,
        [ATTRIBUTE_INTS] = attribute->n_ints,  [ATTRIBUTE_STRINGS] = attribute->n_strings,
    };
    for (int type = 0; !attribute->type && type <= ATTRIBUTE_STRINGS; type++)
        if (present[type])
            return type;
    return attribute->type;
}

const Onnx__Graph *onnx_subgraph(const Onnx__Attribute *attribute)
{
    return attribute_type(attribute) == ATTRIBUTE_GRAPH ? attribute->g : NULL;
}

static msgpack_object float_list(struct tree *tree, const Onnx__Attribute *attribute)
{
    msgpack_object list = tree_array(tree, attribute->n_floats);
    for (size_t i = 0; i < attribute->n_floats; i++)
        tree_push(&list, tree_float(attribute->floats[i]));
    return list;
}

static msgpack_object string_list(struct tree *tree, const Onnx__Attribute *attribute)
{
    msgpack_object list = tree_array(tree, attribute->n_strings);
    for (size_t i = 0; i < attribute->n_strings; i++)
        tree_push(&list, onnx_text(attribute->strings[i]));
    return list;
}

static msgpack_object plain_attribute(struct tree *tree, const Onnx__Attribute *attribute)
{
    switch (attribute_type(attribute)) {
    case ATTRIBUTE_FLOAT:
        return tree_float(attribute->f);
    case ATTRIBUTE_INT:
        return tree_int(attribute->i);
    case ATTRIBUTE_STRING:
        return onnx_text(attribute->s);
    case ATTRIBUTE_FLOATS:
        return float_list(tree, attribute);
    case ATTRIBUTE_INTS:
        return tree_ints(tree, attribute->ints, attribute->n_ints);
    case ATTRIBUTE_STRINGS:
        return string_list(tree, attribute);
    default:
        return tree_string("unreadable");
    }
}

// Only Constant has a sparse attribute, which it takes in place of `value`.
bool onnx_add_attribute(struct model *model, const Onnx__Attribute *attribute,
                        msgpack_object *attrs, struct error *error)
{
    bool is_dense = attribute_type(attribute) == ATTRIBUTE_TENSOR && attribute->t;
    bool is_sparse = !is_dense && attribute->sparse;
    msgpack_object value = is_dense || is_sparse ? tree_map(&model->tree, TENSOR_KEYS)
                                                 : plain_attribute(&model->tree, attribute);
    if ((is_dense && !onnx_add_tensor(model, attribute->t, &value, error)) ||
        (is_sparse && !onnx_add_sparse(model, attribute->sparse, &value, error)))
        return fail_in(error, "attribute '%s'", or_empty(attribute->name));
    tree_add(attrs, is_sparse ? "value" : attribute->name, value);
    return true;
}
