// Connecting, and reporting errors.
#include "client/library/client.h"

#include "base/precision.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Static_assert((int)OPFUSE_INTERNAL == (int)ERROR_INTERNAL &&
                   (int)OPFUSE_STATE_LOST == (int)ERROR_STATE_LOST,
               "statuses start with the error codes");
_Static_assert((int)OPFUSE_F16 == (int)PRECISION_F16 &&
                   (int)OPFUSE_F16_FAST == (int)PRECISION_F16_FAST,
               "the header has the same precisions");

struct error *last_error(void)
{
    static _Thread_local struct error error;
    return &error;
}

opfuse_status status_of(bool ok, const opfuse_client *client)
{
    if (ok)
        return OPFUSE_OK;
    enum error_code code = last_error()->code;
    bool disconnected = code == ERROR_DEVICE_LOST && (!client || client->link.socket < 0);
    return disconnected ? OPFUSE_DISCONNECTED : (opfuse_status)code;
}

bool options_copy(void *options, size_t size, const void *given, struct error *error)
{
    enum { LARGEST = 4096 };
    memset(options, 0, size);
    size_t given_size = given ? *(const size_t *)given : 0;
    if (given && (given_size < sizeof given_size || given_size > LARGEST))
        return fail(error, ERROR_BAD_REQUEST, "set the options' `size` to their sizeof");
    for (size_t at = size; at < given_size; at++)
        if (((const char *)given)[at])
            return fail(error, ERROR_UNSUPPORTED, "an option needs a newer libopfuse than %s",
                        OPFUSE_VERSION);
    if (given)
        memcpy(options, given, given_size < size ? given_size : size);
    return true;
}

const char *opfuse_version(void)
{
    return OPFUSE_VERSION;
}

const char *opfuse_status_name(opfuse_status status)
{
    if (status > OPFUSE_OK && status <= OPFUSE_STATE_LOST)
        return error_code_name((enum error_code)status);
    if (status == OPFUSE_DISCONNECTED || status == OPFUSE_NOT_READY)
        return status == OPFUSE_NOT_READY ? "not_ready" : "disconnected";
    return status == OPFUSE_OK ? "ok" : "unknown";
}

const char *opfuse_last_error(void)
{
    return last_error()->message;
}

bool client_greet(opfuse_client *client, struct error *error)
{
    struct reply reply = {0};
    put_int(link_request(&client->link, "hello"), "version", PROTOCOL_VERSION);
    bool ok = link_call(&client->link, -1, &reply, error);
    as_string(map_get(reply.result, "device"), client->device, sizeof client->device);
    reply_free(&reply);
    return ok;
}

opfuse_client *client_open(const struct address *address, struct error *error)
{
    opfuse_client *client = calloc(1, sizeof *client);
    if (!client) {
        fail(error, ERROR_INTERNAL, "out of memory");
        return NULL;
    }
    client->address = *address;
    client->link = CLOSED_LINK;
    TAILQ_INIT(&client->graphs);
    TAILQ_INIT(&client->tensors);
    if (runs_open(&client->runs, error) && link_open(&client->link, address, error))
        return client;
    opfuse_disconnect(client);
    return NULL;
}

opfuse_status opfuse_connect(const opfuse_connect_options *given, opfuse_client **client)
{
    struct error *error = last_error();
    opfuse_connect_options options;
    struct address address;
    *client = NULL;
    if (!options_copy(&options, sizeof options, given, error) ||
        !address_resolve(&address, &options, error))
        return status_of(false, NULL);
    opfuse_client *opened = client_open(&address, error);
    opfuse_status status = status_of(opened && client_greet(opened, error), opened);
    if (status == OPFUSE_OK)
        *client = opened;
    else
        opfuse_disconnect(opened);
    return status;
}

static void forget_handles(opfuse_client *client)
{
    opfuse_tensor *tensor;
    opfuse_graph *graph;
    sources_forget_handles(client);
    TAILQ_FOREACH (tensor, &client->tensors, entry) {
        tensor->handle = -1;
        tensor->is_blank = tensor->on_device;
    }
    TAILQ_FOREACH (graph, &client->graphs, entry) {
        graph->handle = -1;
        graph->has_lost_state = graph->info.state_count > 0;
    }
}

// Goes on past a failure, and reports the first.
static bool restore(opfuse_client *client, struct error *error)
{
    struct error later;
    bool ok = sources_restore(client, error);
    opfuse_tensor *tensor;
    opfuse_graph *graph;
    TAILQ_FOREACH (tensor, &client->tensors, entry)
        ok &= tensor_restore(tensor, ok ? error : &later);
    TAILQ_FOREACH (graph, &client->graphs, entry)
        ok &= graph_restore(graph, ok ? error : &later);
    return ok;
}

opfuse_status opfuse_reconnect(opfuse_client *client)
{
    struct error *error = last_error();
    if (!link_check(&client->link, false, error) && error->code != ERROR_DEVICE_LOST)
        return status_of(false, client);
    // A live daemon may still be writing to the tensors.
    if (link_check(&client->link, true, error))
        runs_settle(client);
    runs_abandon(&client->runs, OPFUSE_DISCONNECTED, "the connection to the daemon was lost");
    link_close(&client->link);
    forget_handles(client);
    bool ok = link_open(&client->link, &client->address, error) && client_greet(client, error) &&
              restore(client, error);
    return status_of(ok, client);
}

void opfuse_disconnect(opfuse_client *client)
{
    if (!client)
        return;
    runs_close(&client->runs);
    link_close(&client->link);
    for (opfuse_graph *next, *graph = TAILQ_FIRST(&client->graphs); graph; graph = next) {
        next = TAILQ_NEXT(graph, entry);
        graph_free(graph);
    }
    for (opfuse_tensor *next, *tensor = TAILQ_FIRST(&client->tensors); tensor; tensor = next) {
        next = TAILQ_NEXT(tensor, entry);
        tensor_free(tensor);
    }
    free(client);
}

const char *opfuse_device_name(const opfuse_client *client)
{
    return client->device;
}
