#include "client/onnxruntime/overrides.h"

struct probe {
    struct scratch *scratch;
    const OrtSessionOptions *options;
    OrtValue *tensor;
};

// No call lists the names, but AddInitializer refuses one that the options have already.
static bool is_overridden(const struct probe *probe, const char *name)
{
    OrtSessionOptions *copy = NULL;
    if (!check(probe->scratch, ort->CloneSessionOptions(probe->options, &copy)))
        return true;
    OrtStatus *refusal = ort->AddInitializer(copy, name, probe->tensor);
    bool is_taken = refusal != NULL;
    ort->ReleaseStatus(refusal);
    ort->ReleaseSessionOptions(copy);
    return is_taken;
}

static bool has_override(const struct probe *probe, struct values values)
{
    for (size_t i = 0; i < values.count; i++)
        if (value_is_constant(probe->scratch, values.items[i]) &&
            is_overridden(probe, value_name(probe->scratch, values.items[i])))
            return true;
    return false;
}

static bool reads_override(const struct probe *probe, const OrtNode *node)
{
    struct scratch *scratch = probe->scratch;
    struct subgraphs subgraphs = node_subgraphs(scratch, node);
    bool is_found = has_override(probe, node_inputs(scratch, node));
    for (size_t i = 0; !is_found && i < subgraphs.count; i++) {
        struct nodes nodes = graph_nodes(scratch, subgraphs.items[i]);
        is_found = has_override(probe, graph_outputs(scratch, subgraphs.items[i]));
        for (size_t j = 0; !is_found && j < nodes.count; j++)
            is_found = reads_override(probe, nodes.items[j]);
    }
    return is_found;
}

void leave_overridden(struct outline *outline, const OrtSessionOptions *options)
{
    struct probe probe = {outline->scratch, options, NULL};
    OrtMemoryInfo *host = NULL;
    float element = 0;
    if (check(probe.scratch,
              ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host)))
        check(probe.scratch, ort->CreateTensorWithDataAsOrtValue(
                                 host, &element, sizeof element, NULL, 0,
                                 ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &probe.tensor));
    each_vertex (vertex, outline)
        if (!vertex->why_left && reads_override(&probe, vertex->node))
            leave(outline, vertex, "a weight that the session's AddInitializer replaces");
    ort->ReleaseValue(probe.tensor);
    ort->ReleaseMemoryInfo(host);
}
