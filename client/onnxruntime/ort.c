#include "client/onnxruntime/ort.h"

#include <stdio.h>

const OrtApi *ort;
const OrtLogger *default_logger;
static const char *release;

bool ort_start(const OrtApiBase *base, const OrtLogger *logger)
{
    default_logger = logger;
    release = base->GetVersionString();
    return (ort = base->GetApi(API_VERSION));
}

bool ort_is_at_least(int minor, int patch)
{
    char wanted[32];
    snprintf(wanted, sizeof wanted, "1.%d.%d", minor, patch);
    return strverscmp(release, wanted) >= 0;
}

bool check(struct scratch *scratch, OrtStatus *status)
{
    if (!status)
        return true;
    if (!scratch->error.code)
        fail(&scratch->error, ERROR_INTERNAL, "%s", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return false;
}

bool scratch_is_sound(struct scratch *scratch)
{
    return !scratch->error.code && tree_check(&scratch->tree, &scratch->error);
}

// Every list of the API comes by two calls: one for its length, and one that fills it.
#define DEFINE_LIST(list, name, Owner, owner, count_them, get_them)                                \
    struct list name(struct scratch *scratch, const Owner *owner)                                  \
    {                                                                                              \
        struct list found = {0};                                                                   \
        if (check(scratch, ort->count_them(owner, &found.count)) && found.count &&                 \
            (found.items = tree_alloc(&scratch->tree, found.count, sizeof *found.items)) &&        \
            check(scratch, ort->get_them(owner, found.items, found.count)))                        \
            return found;                                                                          \
        return (struct list){0};                                                                   \
    }

DEFINE_LIST(nodes, graph_nodes, OrtGraph, graph, Graph_GetNumNodes, Graph_GetNodes)
DEFINE_LIST(values, graph_inputs, OrtGraph, graph, Graph_GetNumInputs, Graph_GetInputs)
DEFINE_LIST(values, graph_outputs, OrtGraph, graph, Graph_GetNumOutputs, Graph_GetOutputs)
DEFINE_LIST(values, node_inputs, OrtNode, node, Node_GetNumInputs, Node_GetInputs)
DEFINE_LIST(values, node_outputs, OrtNode, node, Node_GetNumOutputs, Node_GetOutputs)
DEFINE_LIST(values, node_captures, OrtNode, node, Node_GetNumImplicitInputs, Node_GetImplicitInputs)

struct subgraphs node_subgraphs(struct scratch *scratch, const OrtNode *node)
{
    struct subgraphs found = {0};
    if (check(scratch, ort->Node_GetNumSubgraphs(node, &found.count)) && found.count &&
        (found.items = scratch_new(scratch, const OrtGraph *, found.count)) &&
        (found.attributes = scratch_new(scratch, const char *, found.count)) &&
        check(scratch, ort->Node_GetSubgraphs(node, found.items, found.count, found.attributes)))
        return found;
    return (struct subgraphs){0};
}

const char *node_text(struct scratch *scratch, const OrtNode *node,
                      OrtStatus *(*get)(const OrtNode *, const char **))
{
    const char *text = NULL;
    return check(scratch, get(node, &text)) && text ? text : "";
}

const char *value_name(struct scratch *scratch, const OrtValueInfo *value)
{
    const char *name = NULL;
    return value && check(scratch, ort->GetValueInfoName(value, &name)) ? name : "";
}

bool value_is_constant(struct scratch *scratch, const OrtValueInfo *value)
{
    bool is_constant = false;
    return value && check(scratch, ort->ValueInfo_IsConstantInitializer(value, &is_constant)) &&
           is_constant;
}

// A value whose type nobody has inferred is no fault.
const OrtTensorTypeAndShapeInfo *value_type(struct scratch *scratch, const OrtValueInfo *value)
{
    const OrtTypeInfo *type = NULL;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    ONNXType kind = ONNX_TYPE_UNKNOWN;
    ort->ReleaseStatus(ort->GetValueInfoTypeInfo(value, &type));
    if (type && check(scratch, ort->GetOnnxTypeFromTypeInfo(type, &kind)) &&
        kind == ONNX_TYPE_TENSOR)
        check(scratch, ort->CastTypeInfoToTensorInfo(type, &tensor));
    return tensor;
}

// Some converters name every unknown dimension "?", which does not say that they are equal.
struct dimensions value_dimensions(struct scratch *scratch, const OrtValueInfo *value)
{
    const OrtTensorTypeAndShapeInfo *type = value_type(scratch, value);
    struct dimensions found = {0};
    if (!type || !check(scratch, ort->GetDimensionsCount(type, &found.rank)) ||
        !(found.sizes = scratch_new(scratch, int64_t, found.rank + 1)) ||
        !(found.names = scratch_new(scratch, const char *, found.rank + 1)) ||
        !check(scratch, ort->GetDimensions(type, found.sizes, found.rank)) ||
        !check(scratch, ort->GetSymbolicDimensions(type, found.names, found.rank)))
        return (struct dimensions){0};
    for (size_t axis = 0; axis < found.rank; axis++) {
        const char *name = found.sizes[axis] < 0 ? found.names[axis] : NULL;
        found.names[axis] = name && *name && strcmp(name, "?") != 0 ? name : NULL;
        found.sizes[axis] = found.sizes[axis] < 0 ? -1 : found.sizes[axis];
    }
    return found;
}

OrtStatus *tensor_read(const OrtValue *value, struct tensor *tensor)
{
    *tensor = (struct tensor){0};
    OrtStatus *status = ort->GetTensorElementTypeAndShapeDataReference(
        value, &tensor->type, &tensor->dims, &tensor->rank);
    if (status || tensor->type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
        return status;
    status = ort->GetTensorSizeInBytes(value, &tensor->size);
    return status ? status : ort->GetTensorData(value, &tensor->bytes);
}

void say(const OrtLogger *logger, OrtLoggingLevel level, const char *format, ...)
{
    char message[2 * ERROR_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    ort->ReleaseStatus(ort->Logger_LogMessage(logger, level, message, "opfuse", 0, PROVIDER_NAME));
}

OrtStatus *new_status(OrtErrorCode code, const char *format, ...)
{
    char message[2 * ERROR_MESSAGE_SIZE] = "opfuse: ";
    size_t start = strlen(message);
    va_list args;
    va_start(args, format);
    vsnprintf(message + start, sizeof message - start, format, args);
    va_end(args);
    return ort->CreateStatus(code, message);
}
