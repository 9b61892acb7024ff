// ONNX Runtime's C API, in forms that are short to call.
#pragma once

#include "proto/tree.h"

#include <onnxruntime_c_api.h>

#define PROVIDER_NAME "OpfuseExecutionProvider"

// The oldest release that the provider works in, whichever headers it is built on.
enum { API_VERSION = 24 };

extern const OrtApi *ort;
extern const OrtLogger *default_logger;

// Sets those two, unless the release is too old.
bool ort_start(const OrtApiBase *base, const OrtLogger *logger);
// Whether the running ONNX Runtime is at least 1.minor.patch.
bool ort_is_at_least(int minor, int patch);

// Memory for one look at a graph, and the first failure in it. After a failure the readers below
// give empty values, so a caller checks once. Zero-initialise before use.
struct scratch {
    struct tree tree;
    struct error error;
};

#define scratch_new(scratch, type, count)                                                          \
    ((type *)tree_alloc(&(scratch)->tree, count, sizeof(type)))

// Notes a failure, and frees its status.
bool check(struct scratch *scratch, OrtStatus *status);
bool scratch_is_sound(struct scratch *scratch);

// A skipped input or output is NULL.
struct values {
    const OrtValueInfo **items;
    size_t count;
};

struct nodes {
    const OrtNode **items;
    size_t count;
};

struct subgraphs {
    const OrtGraph **items;
    const char **attributes; // the name under which its node holds each
    size_t count;
};

// Each after those that it reads.
struct nodes graph_nodes(struct scratch *scratch, const OrtGraph *graph);
struct values graph_inputs(struct scratch *scratch, const OrtGraph *graph);
struct values graph_outputs(struct scratch *scratch, const OrtGraph *graph);
struct values node_inputs(struct scratch *scratch, const OrtNode *node);
struct values node_outputs(struct scratch *scratch, const OrtNode *node);
// The outer values that its subgraphs read.
struct values node_captures(struct scratch *scratch, const OrtNode *node);
struct subgraphs node_subgraphs(struct scratch *scratch, const OrtNode *node);
// Calls a function such as Node_GetName. Never NULL.
const char *node_text(struct scratch *scratch, const OrtNode *node,
                      OrtStatus *(*get)(const OrtNode *, const char **));

// "" for NULL.
const char *value_name(struct scratch *scratch, const OrtValueInfo *value);
bool value_is_constant(struct scratch *scratch, const OrtValueInfo *value);
// NULL unless it is a tensor.
const OrtTensorTypeAndShapeInfo *value_type(struct scratch *scratch, const OrtValueInfo *value);

// As a tensor's type declares them, with -1 for each that is open. `names` has NULL for those
// without one.
struct dimensions {
    size_t rank;
    int64_t *sizes;
    const char **names;
};

struct dimensions value_dimensions(struct scratch *scratch, const OrtValueInfo *value);

struct tensor {
    ONNXTensorElementDataType type;
    const int64_t *dims;
    size_t rank, size;
    const void *bytes;
};

OrtStatus *tensor_read(const OrtValue *value, struct tensor *tensor);

void say(const OrtLogger *logger, OrtLoggingLevel level, const char *format, ...) PRINTF_LIKE(3);
OrtStatus *new_status(OrtErrorCode code, const char *format, ...) PRINTF_LIKE(2);
