#include "client/onnxruntime/document.h"

#include "base/dtype.h"
#include "proto/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// Subgraphs have no constants of their own in a document. Theirs are renamed, since one may have
// the name of another's, or of an outer value.
struct constant {
    const char *name, *unique_name;
    struct tensor tensor;
    struct constant *namesake, *next;
};

// The tree borrows the bytes of ONNX Runtime's constants.
struct writer {
    struct scratch scratch;
    void *by_name; // a search tree of constants
    struct constant *constants;
    size_t constant_count;
    int depth; // of the subgraph that is being written
};

static msgpack_object tensor_map(struct writer *writer, const struct tensor *tensor)
{
    struct tree *tree = &writer->scratch.tree;
    msgpack_object map = tree_map(tree, 4);
    if (tensor->size > UINT32_MAX)
        fail(&writer->scratch.error, ERROR_LIMIT_EXCEEDED, "a constant has 4 GiB or more");
    tree_add(&map, "dtype", tree_string(onnx_dtype_name(tensor->type)));
    tree_add(&map, "shape", tree_ints(tree, tensor->dims, tensor->rank));
    tree_add(&map, "data", tree_bytes(tensor->bytes, (uint32_t)tensor->size));
    return map;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct constant *)a)->name, ((const struct constant *)b)->name);
}

static bool are_equal(const struct tensor *a, const struct tensor *b)
{
    return a->type == b->type && a->rank == b->rank && a->size == b->size &&
           (!a->rank || memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0) &&
           (!a->size || a->bytes == b->bytes || memcmp(a->bytes, b->bytes, a->size) == 0);
}

static const char *joined(struct scratch *scratch, const char *first, char mark, const char *second)
{
    size_t size = strlen(first) + strlen(second) + 2;
    char *text = scratch_new(scratch, char, size);
    if (text)
        snprintf(text, size, "%s%c%s", first, mark, second);
    return text ? text : "";
}

static const char *add_constant(struct writer *writer, const OrtValueInfo *info)
{
    struct scratch *scratch = &writer->scratch;
    const char *name = value_name(scratch, info);
    const OrtValue *value = NULL;
    struct constant *fresh = scratch_new(scratch, struct constant, 1);
    if (!fresh || !check(scratch, ort->ValueInfo_GetInitializerValue(info, &value)) || !value)
        return name;
    *fresh = (struct constant){name, name, .next = writer->constants};
    check(scratch, tensor_read(value, &fresh->tensor));
    struct constant **first = tsearch(fresh, &writer->by_name, compare_names);
    scratch->tree.failed |= !first;
    for (struct constant *known = first ? *first : fresh; known != fresh; known = known->namesake) {
        if (are_equal(&known->tensor, &fresh->tensor))
            return known->unique_name;
        if (!known->namesake)
            known->namesake = fresh;
    }
    if (writer->depth || (first && *first != fresh)) {
        char number[24];
        snprintf(number, sizeof number, "%zu", writer->constant_count);
        fresh->unique_name = joined(scratch, name, '@', number);
    }
    writer->constants = fresh;
    writer->constant_count++;
    return fresh->unique_name;
}

static msgpack_object name_list(struct writer *writer, struct values values)
{
    struct scratch *scratch = &writer->scratch;
    msgpack_object list = tree_array(&scratch->tree, values.count);
    for (size_t i = 0; i < values.count; i++)
        tree_push(&list, tree_string(value_is_constant(scratch, values.items[i])
                                         ? add_constant(writer, values.items[i])
                                         : value_name(scratch, values.items[i])));
    return list;
}

// The first call fails, and gives the size.
static const char *attribute_bytes(struct scratch *scratch, const OrtOpAttr *attribute,
                                   OrtOpAttrType type, size_t *size)
{
    *size = 0;
    ort->ReleaseStatus(ort->ReadOpAttr(attribute, type, NULL, 0, size));
    char *bytes = scratch_new(scratch, char, *size + 1);
    if (bytes && *size && check(scratch, ort->ReadOpAttr(attribute, type, bytes, *size, size)))
        return bytes;
    *size = 0;
    return "";
}

static msgpack_object plain_attribute(struct scratch *scratch, const OrtOpAttr *attribute,
                                      OrtOpAttrType type)
{
    size_t size;
    const char *bytes = attribute_bytes(scratch, attribute, type, &size);
    if (type == ORT_OP_ATTR_STRING)
        return tree_chars(bytes, size);
    msgpack_object list = tree_array(&scratch->tree, size);
    for (const char *at = bytes; at < bytes + size;)
        if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
            tree_push(&list, tree_int(*(const int64_t *)at));
            at += sizeof(int64_t);
        } else if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS) {
            tree_push(&list, tree_float(*(const float *)at));
            at += sizeof(float);
        } else {
            size_t length = strnlen(at, (size_t)(bytes + size - at));
            tree_push(&list, tree_chars(at, length));
            at += length + 1;
        }
    bool is_single = type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_FLOAT;
    return is_single && tree_count(&list) ? *tree_at(&list, 0) : list;
}

static msgpack_object tensor_attribute(struct writer *writer, const OrtOpAttr *attribute)
{
    struct scratch *scratch = &writer->scratch;
    OrtValue *value = NULL;
    struct tensor tensor = {0};
    if (check(scratch, ort->OpAttr_GetTensorAttributeAsOrtValue(attribute, &value)) && value)
        check(scratch, tensor_read(value, &tensor));
    tensor.bytes = tree_copy(&scratch->tree, tensor.bytes, tensor.size);
    msgpack_object map = tensor_map(writer, &tensor);
    ort->ReleaseValue(value);
    return map;
}

// The daemon refuses by name an attribute whose kind no operator of its own has.
static void add_attribute(struct writer *writer, const OrtOpAttr *attribute, msgpack_object *map)
{
    const char *name = "";
    OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
    check(&writer->scratch, ort->OpAttr_GetName(attribute, &name));
    ort->ReleaseStatus(ort->OpAttr_GetType(attribute, &type));
    if (type == ORT_OP_ATTR_TENSOR)
        tree_add(map, name, tensor_attribute(writer, attribute));
    else if (type == ORT_OP_ATTR_UNDEFINED || type > ORT_OP_ATTR_TENSOR)
        tree_add(map, name, tree_string("unreadable"));
    else if (type != ORT_OP_ATTR_GRAPH)
        tree_add(map, name, plain_attribute(&writer->scratch, attribute, type));
}

static msgpack_object node_map(struct writer *writer, const OrtNode *node);

static msgpack_object subgraph_map(struct writer *writer, const OrtGraph *graph)
{
    struct scratch *scratch = &writer->scratch;
    struct values inputs = graph_inputs(scratch, graph);
    struct nodes nodes = graph_nodes(scratch, graph);
    msgpack_object map = tree_map(&scratch->tree, 3);
    msgpack_object names = tree_array(&scratch->tree, inputs.count);
    msgpack_object list = tree_array(&scratch->tree, nodes.count);
    writer->depth++;
    for (size_t i = 0; i < inputs.count; i++)
        if (!value_is_constant(scratch, inputs.items[i]))
            tree_push(&names, tree_string(value_name(scratch, inputs.items[i])));
    for (size_t i = 0; i < nodes.count; i++)
        tree_push(&list, node_map(writer, nodes.items[i]));
    tree_add(&map, "inputs", names);
    tree_add(&map, "nodes", list);
    tree_add(&map, "outputs", name_list(writer, graph_outputs(scratch, graph)));
    writer->depth--;
    return map;
}

static msgpack_object attribute_map(struct writer *writer, const OrtNode *node)
{
    struct scratch *scratch = &writer->scratch;
    struct subgraphs subgraphs = node_subgraphs(scratch, node);
    size_t count = 0;
    check(scratch, ort->Node_GetNumAttributes(node, &count));
    msgpack_object map = tree_map(&scratch->tree, count + subgraphs.count);
    const OrtOpAttr **attributes = scratch_new(scratch, const OrtOpAttr *, count + 1);
    if (count && attributes && check(scratch, ort->Node_GetAttributes(node, attributes, count)))
        for (size_t i = 0; i < count; i++)
            add_attribute(writer, attributes[i], &map);
    for (size_t i = 0; i < subgraphs.count; i++)
        tree_add(&map, subgraphs.attributes[i], subgraph_map(writer, subgraphs.items[i]));
    return map;
}

static bool is_default_domain(const char *domain)
{
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

static msgpack_object node_map(struct writer *writer, const OrtNode *node)
{
    struct scratch *scratch = &writer->scratch;
    const char *op = node_text(scratch, node, ort->Node_GetOperatorType);
    const char *domain = node_text(scratch, node, ort->Node_GetDomain);
    msgpack_object map = tree_map(&scratch->tree, 5);
    tree_add(&map, "op",
             tree_string(is_default_domain(domain) ? op : joined(scratch, domain, '.', op)));
    tree_add(&map, "name", tree_string(node_text(scratch, node, ort->Node_GetName)));
    tree_add(&map, "inputs", name_list(writer, node_inputs(scratch, node)));
    tree_add(&map, "outputs", name_list(writer, node_outputs(scratch, node)));
    tree_add(&map, "attrs", attribute_map(writer, node));
    return map;
}

static msgpack_object declared_shape(struct scratch *scratch, const OrtValueInfo *value)
{
    struct dimensions dimensions = value_dimensions(scratch, value);
    msgpack_object shape = tree_array(&scratch->tree, dimensions.rank);
    for (size_t axis = 0; axis < dimensions.rank; axis++)
        tree_push(&shape, dimensions.names[axis] ? tree_string(dimensions.names[axis])
                                                 : tree_int(dimensions.sizes[axis]));
    return shape;
}

static msgpack_object input_map(struct scratch *scratch, const struct edge *input)
{
    const OrtTensorTypeAndShapeInfo *type = value_type(scratch, input->info);
    ONNXTensorElementDataType element;
    msgpack_object map = tree_map(&scratch->tree, 3);
    tree_add(&map, "name", tree_string(input->name));
    if (type && check(scratch, ort->GetTensorElementType(type, &element))) {
        tree_add(&map, "dtype", tree_string(onnx_dtype_name(element)));
        tree_add(&map, "shape", declared_shape(scratch, input->info));
    }
    return map;
}

static void add_opset(struct scratch *scratch, const OrtGraph *graph, msgpack_object *document)
{
    size_t count = 0;
    check(scratch, ort->Graph_GetNumOperatorSets(graph, &count));
    const char **domains = scratch_new(scratch, const char *, count + 1);
    int64_t *versions = scratch_new(scratch, int64_t, count + 1);
    if (domains && versions &&
        check(scratch, ort->Graph_GetOperatorSets(graph, domains, versions, count)))
        for (size_t i = 0; i < count; i++)
            if (is_default_domain(domains[i]) && versions[i] > map_int(document, "opset", 0))
                tree_set(&scratch->tree, document, "opset", tree_int(versions[i]));
}

static msgpack_object constant_list(struct writer *writer)
{
    msgpack_object list = tree_array(&writer->scratch.tree, writer->constant_count);
    for (const struct constant *constant = writer->constants; constant; constant = constant->next) {
        msgpack_object map = tensor_map(writer, &constant->tensor);
        tree_add(&map, "name", tree_string(constant->unique_name));
        tree_push(&list, map);
    }
    return list;
}

static msgpack_object document_map(struct writer *writer, const OrtGraph *graph,
                                   const struct vertices *members, const struct borders *borders)
{
    struct tree *tree = &writer->scratch.tree;
    msgpack_object document = tree_map(tree, 4), nodes = tree_array(tree, members->count);
    msgpack_object inputs = tree_array(tree, borders->inputs.count);
    msgpack_object outputs = tree_array(tree, borders->outputs.count);
    for (size_t i = 0; i < borders->inputs.count; i++)
        tree_push(&inputs, input_map(&writer->scratch, borders->inputs.items[i]));
    for (size_t i = 0; i < members->count; i++)
        tree_push(&nodes, node_map(writer, members->items[i]->node));
    for (size_t i = 0; i < borders->outputs.count; i++)
        tree_push(&outputs, tree_string(borders->outputs.items[i]->name));
    tree_add(&document, "inputs", inputs);
    tree_add(&document, "constants", constant_list(writer));
    tree_add(&document, "nodes", nodes);
    tree_add(&document, "outputs", outputs);
    add_opset(&writer->scratch, graph, &document);
    return document;
}

// msgpack's own takes an empty string for a failure.
static int append(void *file, const char *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size ? 0 : -1;
}

// Straight from ONNX Runtime's memory, so that the weights are copied once.
static int pack(msgpack_object document, struct error *error)
{
    int fd = memfd_create("opfuse-part", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    FILE *file = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    msgpack_packer packer;
    msgpack_packer_init(&packer, file, append);
    bool is_written = file && msgpack_pack_object(&packer, document) == 0;
    is_written &= file && fclose(file) == 0;
    if (!is_written)
        fail(error, ERROR_BUSY, "cannot copy the model to shared memory: %s", strerror(errno));
    else if (memfd_freeze(fd, error))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

static void keep(void *constant)
{
    (void)constant;
}

int document_write(const OrtGraph *graph, const struct vertices *members,
                   const struct borders *borders, struct error *error)
{
    struct writer writer = {0};
    msgpack_object document = document_map(&writer, graph, members, borders);
    int fd = scratch_is_sound(&writer.scratch) ? pack(document, &writer.scratch.error) : -1;
    *error = writer.scratch.error;
    tdestroy(writer.by_name, keep);
    tree_free(&writer.scratch.tree);
    return fd;
}
