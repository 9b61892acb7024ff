// The calls that load a graph, for the first time or again.
#include "client/library/paths.h"
#include "client/library/recipe.h"
#include "proto/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

bool graph_restore(opfuse_graph *graph, struct error *error)
{
    struct reply reply = {0};
    bool ok = send_model(&graph->client->link, "load", &graph->recipe->request, &reply, error);
    if (ok)
        graph_note_load(graph, reply.result);
    reply_free(&reply);
    return ok;
}

static int duplicate(int fd, struct error *error)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        fail(error, errno == EBADF ? ERROR_BAD_REQUEST : ERROR_BUSY,
             "cannot copy the model's descriptor: %s", strerror(errno));
    return copy;
}

bool graph_borrow_request(opfuse_graph *graph, const struct model_request *request,
                          struct error *error)
{
    if (!(graph->recipe = calloc(1, sizeof *graph->recipe)))
        return fail(error, ERROR_INTERNAL, "out of memory");
    graph->recipe->request = *request;
    graph->recipe->request.fd = duplicate(request->fd, error);
    return graph->recipe->request.fd >= 0;
}

int64_t graph_load_example(opfuse_graph *graph, const msgpack_object *example, struct error *error)
{
    struct tree tree = {0};
    struct reply reply = {0};
    struct model_request request = graph->recipe->request;
    request.keys = tree_copy_map(&tree, &request.keys, 1);
    tree_set(&tree, &request.keys, "example", *example);
    bool ok = tree_check(&tree, error) &&
              send_model(&graph->client->link, "load", &request, &reply, error);
    int64_t handle = ok ? map_int(reply.result, "graph", -1) : -1;
    reply_free(&reply);
    tree_free(&tree);
    return handle;
}

static opfuse_status load(opfuse_client *client, int fd, const char *path,
                          const opfuse_load_options *options, opfuse_graph **graph)
{
    struct error *error = last_error();
    struct recipe *recipe = recipe_new(client, fd, path, options, error);
    struct reply reply = {0};
    *graph = NULL;
    if (recipe && send_model(&client->link, "load", &recipe->request, &reply, error))
        *graph = graph_adopt(client, reply.result, error);
    if (*graph)
        (*graph)->recipe = recipe;
    else
        recipe_free(recipe);
    reply_free(&reply);
    return status_of(*graph, client);
}

bool ask_about_model(opfuse_client *client, const char *method, int fd,
                     const opfuse_load_options *options, struct reply *reply, struct error *error)
{
    struct recipe *recipe = recipe_new(client, duplicate(fd, error), NULL, options, error);
    bool ok = recipe && send_model(&client->link, method, &recipe->request, reply, error);
    recipe_free(recipe);
    return ok;
}

static int open_model(const char *path, char absolute[PATH_MAX], struct error *error)
{
    if (!absolute_path(absolute, path, error))
        return -1;
    int fd = file_open(path, error);
    if (fd < 0)
        fail_in(error, "%s", path);
    return fd;
}

opfuse_status opfuse_load_file(opfuse_client *client, const char *path,
                               const opfuse_load_options *options, opfuse_graph **graph)
{
    char absolute[PATH_MAX];
    return load(client, open_model(path ? path : "", absolute, last_error()), absolute, options,
                graph);
}

opfuse_status opfuse_load_memory(opfuse_client *client, const void *bytes, size_t size,
                                 const opfuse_load_options *options, opfuse_graph **graph)
{
    return load(client, memfd_from_bytes("opfuse-model", bytes, bytes ? size : 0, last_error()),
                NULL, options, graph);
}

opfuse_status opfuse_load_fd(opfuse_client *client, int fd, const opfuse_load_options *options,
                             opfuse_graph **graph)
{
    return load(client, duplicate(fd, last_error()), NULL, options, graph);
}
