#include "client/onnxruntime/stages.h"

#include "base/dtype.h"
#include "client/opfuse.h"

#include <limits.h>

// What the walk backwards has seen of a node's readers.
struct use {
    bool is_derived; // from constants and shapes alone
    bool is_read_outside;
    int first_stage;
};

bool passes_captures(void)
{
    return ort_is_at_least(27, 0);
}

static bool is_op(const struct vertex *vertex, const char *op)
{
    return strcmp(vertex->op, op) == 0;
}

// A stage ends where ONNX Runtime needs one of its results.
static int place_early(struct outline *outline)
{
    int stages = 0;
    each_vertex (vertex, outline) {
        const struct vertex *source =
            vertex->inputs.count ? vertex->inputs.items[0]->producer : NULL;
        if (is_op(vertex, "QuantizeLinear") && source && source->why_left)
            leave(outline, vertex, "it quantises for a node that is left");
        vertex->stage = 0;
        for (size_t i = 0; i < vertex->inputs.count; i++) {
            const struct vertex *producer = vertex->inputs.items[i]->producer;
            int stage = producer ? producer->stage + (vertex->why_left && !producer->why_left) : 0;
            vertex->stage = stage > vertex->stage ? stage : vertex->stage;
        }
        stages = vertex->stage < stages ? stages : vertex->stage + 1;
    }
    return stages;
}

static void find_derived(const struct outline *outline, struct use *uses)
{
    each_vertex (vertex, outline) {
        bool is_derived = true;
        for (size_t i = 0; i < vertex->inputs.count; i++) {
            const struct edge *input = vertex->inputs.items[i];
            is_derived &= input->producer ? uses[input->producer - outline->vertices].is_derived
                                          : input->is_constant;
        }
        is_derived |= is_op(vertex, "Shape") || is_op(vertex, "Size");
        uses[vertex - outline->vertices] = (struct use){is_derived, .first_stage = INT_MAX};
    }
}

static void note_reader(struct use *use, const struct vertex *reader)
{
    if (reader->why_left)
        use->is_read_outside = true;
    else if (reader->stage < use->first_stage)
        use->first_stage = reader->stage;
}

// Weights, the arithmetic on shapes, and the decoding of codes belong with the node that they are
// for. In another part they would be data, which is slower and may not load.
static bool follow_readers(struct outline *outline, struct use *uses)
{
    bool is_stable = true;
    find_derived(outline, uses);
    for (size_t i = outline->count; i-- > 0;) {
        struct vertex *vertex = &outline->vertices[i];
        const struct use *use = &uses[i];
        bool follows = !vertex->why_left && (use->is_derived || is_op(vertex, "DequantizeLinear"));
        if (follows && use->is_read_outside && use->first_stage == INT_MAX) {
            leave(outline, vertex, "it serves only nodes that are left");
            is_stable = false;
        } else if (follows && !use->is_read_outside && use->first_stage != INT_MAX) {
            vertex->stage = use->first_stage;
        }
        for (size_t j = 0; j < vertex->inputs.count; j++)
            if (vertex->inputs.items[j]->producer)
                note_reader(&uses[vertex->inputs.items[j]->producer - outline->vertices], vertex);
    }
    return is_stable;
}

static void check_port(struct outline *outline, struct vertex *vertex, const struct edge *input)
{
    const OrtTensorTypeAndShapeInfo *type = value_type(outline->scratch, input->info);
    ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    if (!type || !check(outline->scratch, ort->GetTensorElementType(type, &element)))
        leave(outline, vertex, "an input that is no tensor");
    else if (!dtype_from_onnx(element, &(enum dtype){0}))
        leave(outline, vertex, "dtype %s", onnx_dtype_name(element));
    else if (!ort->TensorTypeAndShape_HasShape(type))
        leave(outline, vertex, "an input whose rank ONNX Runtime does not know");
}

static bool is_read_directly(const struct outline *outline, const struct vertex *member,
                             const struct edge *edge)
{
    each_vertex (vertex, outline)
        for (size_t i = 0; in_one_part(vertex, member) && i < vertex->first_capture; i++)
            if (vertex->inputs.items[i] == edge)
                return true;
    return false;
}

static bool check_borders(struct outline *outline)
{
    bool is_stable = true;
    each_vertex (vertex, outline)
        for (size_t i = 0; !vertex->why_left && i < vertex->inputs.count; i++) {
            const struct edge *input = vertex->inputs.items[i];
            if (input->is_constant || in_one_part(input->producer, vertex))
                continue;
            if (i >= vertex->first_capture && !passes_captures() &&
                !is_read_directly(outline, vertex, input))
                leave(outline, vertex,
                      "%s, which needs ONNX Runtime 1.27 for what its subgraphs read", vertex->op);
            check_port(outline, vertex, input);
            is_stable &= !vertex->why_left;
        }
    return is_stable;
}

int assign_stages(struct outline *outline)
{
    struct use *uses = scratch_new(outline->scratch, struct use, outline->count + 1);
    while (uses) {
        int stages = place_early(outline);
        if (follow_readers(outline, uses) && check_borders(outline))
            return stages;
    }
    return 0;
}
