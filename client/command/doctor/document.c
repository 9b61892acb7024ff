#include "client/command/doctor/document.h"

#include "graph/fold.h"
#include "ops/lower.h"
#include "read/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { OPSET = 23 };

struct drafting {
    struct arena *arena;
    struct document *document;
    bool is_constant; // the inputs too
    msgpack_object inputs, constants, nodes, outputs;
    // Of the sample at hand.
    struct footprint *footprint;
    unsigned short seed[3];
};

// Halves hold each input exactly, so that every precision selects the same ones.
static double element(struct drafting *drafting, const struct operand *operand, size_t index,
                      double scale)
{
    if (operand->role == OPERAND_INPUT || operand->role == OPERAND_WEIGHT)
        return floor(erand48(drafting->seed) * 2048 - 1024) / 1024 * scale;
    return operand->role == OPERAND_INDICES ? operand->value * (double)index : operand->value;
}

static struct array values_of(struct drafting *drafting, const struct operand *operand)
{
    bool is_integer = operand->role == OPERAND_INDICES || operand->role == OPERAND_INTEGER;
    struct array array = {.dtype = is_integer ? DTYPE_I64 : DTYPE_F32};
    for (int axis = 0; axis < MAX_SAMPLE_RANK && operand->dims[axis]; axis++)
        array.shape.dims[array.shape.rank++] = operand->dims[axis];
    size_t count = array_count(&array);
    array.bytes = arena_alloc(drafting->arena, count, dtype_size(array.dtype));
    double scale = operand->role == OPERAND_WEIGHT ? 2 / pow((double)count, 0.25) : 1;
    for (size_t index = 0; index < count; index++)
        array_set(&array, index, element(drafting, operand, index, scale));
    return array;
}

static void add_tensor(struct drafting *drafting, const char *name, const struct operand *operand)
{
    struct tree *tree = &drafting->document->tree;
    struct array array = values_of(drafting, operand);
    msgpack_object tensor = tree_map(tree, 4);
    tree_add(&tensor, "name", tree_string(name));
    tree_add(&tensor, "dtype", tree_string(dtype_name(array.dtype)));
    tree_add(&tensor, "shape", tree_ints(tree, array.shape.dims, (size_t)array.shape.rank));
    if (operand->role == OPERAND_INPUT && !drafting->is_constant) {
        list_push(drafting->arena, &drafting->document->inputs, array);
        tree_push(&drafting->inputs, tensor);
        drafting->footprint->input_bytes += (int64_t)array_size(&array);
    } else {
        tree_add(&tensor, "data", tree_bytes(array.bytes, (uint32_t)array_size(&array)));
        tree_push(&drafting->constants, tensor);
        drafting->footprint->weight_bytes += (int64_t)array_size(&array);
    }
}

static msgpack_object attributes_of(struct drafting *drafting, const struct sample_step *step)
{
    char *json = arena_printf(drafting->arena, "{%s}", step->attrs ? step->attrs : "");
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    msgpack_object attributes = {0};
    json_parse(&drafting->document->tree, json, strlen(json), &attributes, &(struct error){0});
    return attributes;
}

// Returns the name of its result.
static const char *add_step(struct drafting *drafting, const struct sample *sample, int number,
                            const char *last)
{
    struct tree *tree = &drafting->document->tree;
    const struct sample_step *step = &sample->steps[number];
    const char *name = arena_printf(drafting->arena, "<%s>%d", sample->name, number);
    msgpack_object inputs = tree_array(tree, MAX_SAMPLE_OPERANDS), node = tree_map(tree, 5);
    for (int i = 0; i < MAX_SAMPLE_OPERANDS && step->operands[i].role; i++) {
        bool is_new = step->operands[i].role != OPERAND_LAST;
        const char *input = is_new ? arena_printf(drafting->arena, "%s.%d", name, i) : last;
        if (is_new)
            add_tensor(drafting, input, &step->operands[i]);
        tree_push(&inputs, tree_string(input));
    }
    const char *outputs[] = {name, arena_printf(drafting->arena, "%s.indices", name)};
    tree_add(&node, "op", tree_string(step->op));
    tree_add(&node, "name", tree_string(name));
    tree_add(&node, "inputs", inputs);
    tree_add(&node, "outputs", tree_strings(tree, outputs, strcmp(step->op, "TopK") ? 1 : 2));
    tree_add(&node, "attrs", attributes_of(drafting, step));
    tree_push(&drafting->nodes, node);
    return name;
}

bool sample_is_among(const struct sample *sample, const char *nodes)
{
    size_t length = strlen(sample->name);
    for (const char *at = nodes; (at = strchr(at, '<')); at++)
        if (strncmp(at + 1, sample->name, length) == 0 && at[1 + length] == '>')
            return true;
    return false;
}

static void add_sample(struct drafting *drafting, const struct sample *sample)
{
    const char *last = NULL;
    memcpy(drafting->seed, (unsigned short[]){0x330e, 0xabcd, 0x1234}, sizeof drafting->seed);
    for (int step = 0; step < MAX_SAMPLE_STEPS && sample->steps[step].op; step++)
        last = add_step(drafting, sample, step, last);
    tree_push(&drafting->outputs, tree_string(last));
}

static void draft(struct document *document, struct arena *arena, struct samples samples,
                  bool is_constant)
{
    *document = (struct document){0};
    struct tree *tree = &document->tree;
    size_t steps = (size_t)samples.count * MAX_SAMPLE_STEPS;
    struct drafting drafting = {arena,
                                document,
                                is_constant,
                                .inputs = tree_array(tree, steps * MAX_SAMPLE_OPERANDS),
                                .constants = tree_array(tree, steps * MAX_SAMPLE_OPERANDS),
                                .nodes = tree_array(tree, steps),
                                .outputs = tree_array(tree, steps)};
    for (int i = 0; i < samples.count; i++) {
        drafting.footprint = &document->footprints[i];
        add_sample(&drafting, &samples.items[i]);
    }
    document->root = tree_map(tree, 5);
    tree_add(&document->root, "opset", tree_int(OPSET));
    tree_add(&document->root, "inputs", drafting.inputs);
    tree_add(&document->root, "constants", drafting.constants);
    tree_add(&document->root, "nodes", drafting.nodes);
    tree_add(&document->root, "outputs", drafting.outputs);
    if (tree->failed)
        out_of_memory();
}

void document_of(struct document *document, struct arena *arena, struct samples samples)
{
    draft(document, arena, samples, false);
}

bool sample_result(struct arena *arena, const struct sample *sample, struct array *result,
                   struct error *error)
{
    struct document document;
    draft(&document, arena, (struct samples){sample, 1}, true);
    *error = (struct error){0};
    struct graph *graph = lower_document(arena, &(struct lower_request){.document = &document.root},
                                         &(name_list){0}, error);
    struct node *node = graph ? graph->outputs.items[0].node : NULL;
    const void *values = node ? fold_value(graph, node) : NULL;
    if (values) {
        *result = (struct array){node->dtype, example_shape(&node->shape), NULL};
        result->bytes = arena_copy(arena, values, array_size(result));
    }
    tree_free(&document.tree);
    return values || fail_in(error, "the host cannot compute '%s'", sample->name);
}
