// Lowers graphs whose inputs are all constants, and computes them on the host. That checks
// lowering without a device or a compiler.
//
// Standard input is a socket. Each frame on it is {"graph"}; the reply's result maps each output's
// name to {"dtype", "shape", "data"}.
#include "graph/fold.h"
#include "ops/lower.h"
#include "proto/decode.h"
#include "proto/frame.h"

#include <unistd.h>

enum { MAX_BYTES = 1 << 28 };

static bool fold_outputs(struct graph *graph)
{
    list_each (output, &graph->outputs)
        if (!fold_value(graph, output->node))
            return false;
    return true;
}

static void put_tensor(struct message *reply, const char *name, const struct node *node)
{
    open_map(reply, name);
    put_string(reply, "dtype", dtype_name(node->dtype));
    put_binary(reply, "data", node->data, (size_t)typical_count(node) * dtype_size(node->dtype));
    open_array(reply, "shape");
    for (int axis = 0; axis < node->shape.rank; axis++)
        put_int(reply, NULL, node->shape.dims[axis].literal);
    close_nested(reply);
    close_nested(reply);
}

static bool answer(const msgpack_object *request, struct message *reply)
{
    struct arena arena = {0};
    struct error error;
    struct lower_request lowering = {.document = map_get(request, "graph"),
                                     .max_tensor_bytes = MAX_BYTES};
    struct graph *graph = lower_document(&arena, &lowering, &(name_list){0}, &error);
    message_start(reply);
    if (graph && fold_outputs(graph)) {
        open_map(reply, "result");
        list_each (output, &graph->outputs)
            put_tensor(reply, output->name, output->node);
    } else {
        open_error(reply, &error);
    }
    arena_free(&arena);
    return message_finish(reply);
}

int main(void)
{
    struct frame_reader reader = {.max_bytes = MAX_BYTES};
    struct decoded request = {0};
    struct message reply = {0};
    struct error error;
    bool is_well = true;
    while (is_well && frame_read(&reader, STDIN_FILENO, &error) == FRAME_READY)
        is_well = decode_map(&request, reader.bytes, reader.size, 0, &error) &&
                  answer(&request.root, &reply) &&
                  frame_send(STDIN_FILENO, &reply, NULL, 0, &error);
    message_free(&reply);
    decoded_free(&request);
    frame_reader_free(&reader);
    return !is_well;
}
