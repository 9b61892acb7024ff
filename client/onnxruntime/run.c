#include "client/onnxruntime/run.h"

#include "base/util.h"

#include <unistd.h>

enum { PATIENCE_MS = 5000, PAUSE_MS = 20, MOST_LOSSES = 2 };

// ONNX Runtime checks only the model's own inputs, and runs one whose value_info is out of date.
static bool is_as_declared(const struct port *port, const struct tensor *input)
{
    bool is_same = port->is_scalar || port->rank == input->rank;
    for (size_t axis = 0; is_same && axis < port->rank; axis++)
        is_same = port->sizes[axis] < 0 || port->sizes[axis] == input->dims[axis];
    return is_same;
}

static OrtStatus *read_inputs(const struct part *part, const OrtKernelContext *context,
                              struct tensor *inputs)
{
    OrtStatus *status = NULL;
    for (size_t i = 0; !status && i < part->input_count; i++) {
        const OrtValue *value = NULL;
        status = ort->KernelContext_GetInput(context, part->inputs[i].slot, &value);
        if (!status)
            status = tensor_read(value, &inputs[i]);
        if (!status && inputs[i].rank > OPFUSE_MAX_RANK)
            status = new_status(ORT_EP_FAIL, "input '%.200s' has over %d dimensions",
                                part->inputs[i].name, OPFUSE_MAX_RANK);
        if (!status && !is_as_declared(&part->inputs[i], &inputs[i]))
            status = new_status(ORT_EP_FAIL,
                                "'%.200s' has another shape than the model's value_info says",
                                part->inputs[i].name);
    }
    return status;
}

static bool suits_scalars(const struct part *part, const struct tensor *inputs)
{
    for (size_t i = 0; i < part->input_count; i++) {
        const opfuse_port *port = opfuse_input(part->graph, i);
        if (part->inputs[i].is_scalar &&
            (port->rank != inputs[i].rank ||
             (port->rank && memcmp(port->dims, inputs[i].dims, port->rank * sizeof(int64_t)) != 0)))
            return false;
    }
    return true;
}

// The inputs that are declared as scalars fix their shapes, and the others are the example.
static opfuse_status load_for(struct part *part, const struct tensor *inputs)
{
    opfuse_shape *shapes = calloc(part->input_count + 1, sizeof *shapes);
    if (!shapes)
        return OPFUSE_INTERNAL;
    size_t fixed = 0, open = 0;
    for (size_t i = 0; i < part->input_count; i++) {
        if (!inputs[i].rank)
            continue;
        opfuse_shape *shape =
            &shapes[part->inputs[i].is_scalar ? fixed++ : part->input_count - ++open];
        *shape = (opfuse_shape){part->inputs[i].name, .rank = inputs[i].rank};
        memcpy(shape->dims, inputs[i].dims, shape->rank * sizeof *shape->dims);
    }
    opfuse_status status =
        part_load(part, (opfuse_load_options){.shapes = shapes,
                                              .shape_count = fixed,
                                              .example = shapes + part->input_count - open,
                                              .example_count = open});
    free(shapes);
    return status;
}

static opfuse_status attempt(struct part *part, const struct tensor *inputs)
{
    struct connection *connection = part->connection;
    opfuse_status status = connection_open(connection);
    if (!status && !(part_graph(part) && suits_scalars(part, inputs)))
        status = load_for(part, inputs);
    if (!status)
        status = connection_reserve(connection, part->input_count + part->output_count);
    for (size_t i = 0; !status && i < part->input_count; i++) {
        const struct tensor *input = &inputs[i];
        opfuse_tensor *shared = connection->tensors[i];
        status = opfuse_tensor_reshape(shared, (opfuse_dtype)input->type, input->rank, input->dims);
        if (!status && input->size)
            memcpy(opfuse_tensor_data(shared), input->bytes, input->size);
    }
    opfuse_run_options options = {sizeof options, .priority = connection->settings.priority};
    return status ? status
                  : opfuse_run(part->graph, connection->tensors,
                               connection->tensors + part->input_count, &options);
}

// No part has state, so a run can always be repeated.
static OrtStatus *persist(struct part *part, const struct tensor *inputs)
{
    int64_t until_ns = 0;
    for (int losses = 0;; usleep(PAUSE_MS * 1000)) {
        opfuse_status status = attempt(part, inputs);
        if (!status)
            return NULL;
        if (!until_ns)
            until_ns = monotonic_ns() + PATIENCE_MS * INT64_C(1000000);
        if (status == OPFUSE_DISCONNECTED)
            connection_close(part->connection);
        bool may_pass = status == OPFUSE_DISCONNECTED || status == OPFUSE_BUSY ||
                        (status == OPFUSE_DEVICE_LOST && ++losses < MOST_LOSSES);
        // On ORT_EP_FAIL, ONNX Runtime's Python sessions go on without the provider.
        if (!may_pass || monotonic_ns() > until_ns)
            return new_status(status == OPFUSE_BAD_REQUEST ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL,
                              "%s: %s", opfuse_status_name(status), opfuse_last_error());
    }
}

static OrtStatus *write_output(const struct port *port, const opfuse_tensor *shared,
                               OrtKernelContext *context)
{
    size_t rank, size = 0;
    const int64_t *dims = opfuse_tensor_dims(shared, &rank);
    OrtValue *value;
    void *bytes;
    OrtStatus *status = ort->KernelContext_GetOutput(context, port->slot, dims, rank, &value);
    if (status || (status = ort->GetTensorSizeInBytes(value, &size)) ||
        (status = ort->GetTensorMutableData(value, &bytes)))
        return status;
    if (size != opfuse_tensor_size(shared))
        return new_status(ORT_EP_FAIL, "output '%.200s' has another dtype than it declares",
                          port->name);
    if (size)
        memcpy(bytes, opfuse_tensor_data(shared), size);
    return NULL;
}

static OrtStatus *run_in_turn(struct part *part, const struct tensor *inputs,
                              OrtKernelContext *context)
{
    struct connection *connection = part->connection;
    pthread_mutex_lock(&connection->turn);
    OrtStatus *status = persist(part, inputs);
    for (size_t i = 0; !status && i < part->output_count; i++)
        status =
            write_output(&part->outputs[i], connection->tensors[part->input_count + i], context);
    pthread_mutex_unlock(&connection->turn);
    return status;
}

OrtStatus *part_run(struct part *part, OrtKernelContext *context)
{
    struct tensor *inputs = calloc(part->input_count + 1, sizeof *inputs);
    OrtStatus *status =
        inputs ? read_inputs(part, context, inputs) : new_status(ORT_FAIL, "out of memory");
    if (!status)
        status = run_in_turn(part, inputs, context);
    free(inputs);
    return status;
}
