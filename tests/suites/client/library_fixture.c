#include "tests/suites/client/library_fixture.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>

const char document[] =
    "{\"inputs\": [{\"name\": \"x\", \"dtype\": \"float32\", \"shape\": [\"n\"]},"
    "              {\"name\": \"to\", \"dtype\": \"int64\", \"shape\": [2]}],"
    " \"constants\": [{\"name\": \"one\", \"dtype\": \"float32\", \"shape\": [], \"data\": [1]}],"
    " \"nodes\": [{\"op\": \"Add\", \"inputs\": [\"x\", \"one\"], \"outputs\": [\"sum\"]},"
    "             {\"op\": \"Reshape\", \"inputs\": [\"sum\", \"to\"], \"outputs\": [\"y\"]}],"
    " \"outputs\": [\"y\"]}";

opfuse_client *client;
opfuse_graph *graph;
opfuse_tensor *tensors[2];

opfuse_connect_options private_options(void)
{
    return (opfuse_connect_options){.size = sizeof(opfuse_connect_options),
                                    .daemon = OPFUSE_DAEMON_PRIVATE,
                                    .program = test_build_path("opfused")};
}

opfuse_status load(const char *path, size_t shape_count, opfuse_graph **loaded)
{
    int64_t to[] = {2, 3};
    char name[] = "x";
    opfuse_shape shapes[] = {{name, 1, {6}, NULL}, {"to", 1, {2}, to}};
    opfuse_load_options options = {sizeof options, shapes, .shape_count = shape_count};
    opfuse_status status =
        path ? opfuse_load_file(client, path, &options, loaded)
             : opfuse_load_memory(client, document, strlen(document), &options, loaded);
    to[0] = 0;
    name[0] = '\0';
    return status;
}

float *values(int tensor)
{
    return opfuse_tensor_data(tensors[tensor]);
}

void set_up(void)
{
    unsetenv("OPFUSE_CACHE_DIR");
    opfuse_connect_options options = private_options();
    assert_ok(opfuse_connect(&options, &client));
    assert_ok(load(NULL, 2, &graph));
    for (int i = 0; i < 2; i++)
        assert_ok(opfuse_tensor_new(client, 6 * sizeof(float), &tensors[i]));
}

void tear_down(void)
{
    opfuse_disconnect(client);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
}

bool is_readable(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = opfuse_fd(client), .events = POLLIN}, 1, timeout_ms) == 1;
}

int64_t status_field(const char *key)
{
    struct reply reply = {0};
    link_request(&client->link, "status");
    ck_assert(link_call(&client->link, -1, &reply, last_error()));
    int64_t value = map_int(reply.result, key, 0);
    reply_free(&reply);
    return value;
}

pid_t executor(void)
{
    pid_t pid = (pid_t)status_field("executor_pid");
    ck_assert_int_gt(pid, 0);
    return pid;
}
