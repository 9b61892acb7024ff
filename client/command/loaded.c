#include "client/command/loaded.h"

#include "base/util.h"
#include "client/command/sizes.h"
#include "client/command/terminal.h"

#include <stdlib.h>
#include <string.h>

bool library_ok(opfuse_status status, struct error *error)
{
    if (status != OPFUSE_OK)
        *error = *last_error();
    return status == OPFUSE_OK;
}

struct array view_of(const opfuse_port *port, const opfuse_tensor *tensor)
{
    size_t rank = port->rank;
    const int64_t *dims = port->is_open ? opfuse_tensor_dims(tensor, &rank) : port->dims;
    struct array array = {.shape.rank = (int)rank, .bytes = opfuse_tensor_data(tensor)};
    dtype_from_onnx(port->dtype, &array.dtype);
    memcpy(array.shape.dims, dims, rank * sizeof *dims);
    return array;
}

// Floats lie in [-1, 1), and bytes cover their range. Wider integers may be indices, token ids or
// masks, so they are 0 or 1.
static void fill_randomly(struct array *array, size_t seed)
{
    unsigned short state[3] = {0x330e, (unsigned short)(seed * 40503 + 1), (unsigned short)seed};
    bool is_byte = array->dtype == DTYPE_U8 || array->dtype == DTYPE_I8;
    for (size_t index = 0, count = array_count(array); index < count; index++) {
        double unit = erand48(state);
        array_set(array, index,
                  dtype_is_float(array->dtype) ? unit * 2 - 1 : unit * (is_byte ? 256 : 2));
    }
}

static bool fill_input(struct loaded *loaded, const struct job *job, size_t index,
                       struct error *error)
{
    const opfuse_port *port = opfuse_input(loaded->graph, index);
    const struct job_input *input = job_input_named(job, port->name);
    if (port->is_open && !(input && input->has_shape))
        return fail(error, ERROR_INTERNAL, "the daemon left '%s' open", port->name);
    if (port->is_open &&
        !library_ok(opfuse_tensor_reshape(loaded->inputs[index], port->dtype,
                                          (size_t)input->shape.rank, input->shape.dims),
                    error))
        return false;
    struct array view = view_of(port, loaded->inputs[index]);
    if (!input || !input->value.bytes) {
        fill_randomly(&view, input ? (size_t)(input - job->inputs.items) : index);
        if (!loaded->guessed && !dtype_is_float(view.dtype))
            loaded->guessed = port->name;
    } else if (array_size(&input->value) == array_size(&view)) {
        memcpy(view.bytes, input->value.bytes, array_size(&view));
    } else {
        return fail(error, ERROR_INTERNAL, "the daemon changed the size of '%s'", port->name);
    }
    return true;
}

bool loaded_open(struct loaded *loaded, struct job *job, msgpack_object keys, struct error *error)
{
    *loaded = (struct loaded){0};
    if (!sizes_settle(job, error))
        return false;
    sizes_add_keys(job, &keys);
    int64_t start = monotonic_ns();
    if (!job_send(job, "load", keys, error) ||
        !(loaded->graph = graph_adopt(job->client, job->reply.result, error)) ||
        !graph_borrow_request(loaded->graph, &job->request, error))
        return false;
    loaded->load_ns = monotonic_ns() - start;
    const opfuse_graph_info *info = opfuse_info(loaded->graph);
    size_t count = info->input_count + info->output_count;
    loaded->inputs = arena_new(job->arguments->arena, opfuse_tensor *, count + 1);
    loaded->outputs = loaded->inputs + info->input_count;
    for (size_t i = 0; i < count; i++) {
        const opfuse_port *port = &loaded->graph->ports[i];
        const opfuse_tensor_options options = {sizeof options, port->bytes, .grows = port->is_open};
        if (!library_ok(opfuse_tensor_create(job->client, &options, &loaded->inputs[i]), error) ||
            (i < info->input_count && !fill_input(loaded, job, i, error)))
            return false;
    }
    return true;
}

bool loaded_run(const struct loaded *loaded, struct error *error)
{
    if (library_ok(opfuse_run(loaded->graph, loaded->inputs, loaded->outputs, NULL), error))
        return true;
    return error->code == ERROR_BAD_REQUEST && loaded->guessed &&
           fail(error, error->code,
                "%s; an input with no file is random, so give values, as with -i %s=FILE.npy",
                error->message, loaded->guessed);
}

struct array loaded_output(const struct loaded *loaded, size_t index)
{
    return view_of(opfuse_output(loaded->graph, index), loaded->outputs[index]);
}

void loaded_close(struct loaded *loaded)
{
    for (opfuse_tensor **tensor = loaded->inputs; tensor && *tensor; tensor++)
        opfuse_tensor_free(*tensor);
    opfuse_unload(loaded->graph);
    *loaded = (struct loaded){0};
}
