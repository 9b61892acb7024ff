// libopfuse, on private daemons that share one cache.
#include "base/util.h"
#include "client/library/client.h"
#include "proto/memfd.h"
#include "tests/tools/support/support.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define assert_status(call, wanted)                                                                \
    do {                                                                                           \
        opfuse_status status_ = (call);                                                            \
        ck_assert_msg(status_ == (wanted), "%s gave %s: %s", #call, opfuse_status_name(status_),   \
                      opfuse_last_error());                                                        \
    } while (0)
#define assert_ok(call) assert_status(call, OPFUSE_OK)
#define assert_said(text)                                                                          \
    ck_assert_msg(strstr(opfuse_last_error(), text), "%s", opfuse_last_error())

// y = x + 1, with `to` as its shape.
static const char document[] =
    "{\"inputs\": [{\"name\": \"x\", \"dtype\": \"float32\", \"shape\": [\"n\"]},"
    "              {\"name\": \"to\", \"dtype\": \"int64\", \"shape\": [2]}],"
    " \"constants\": [{\"name\": \"one\", \"dtype\": \"float32\", \"shape\": [], \"data\": [1]}],"
    " \"nodes\": [{\"op\": \"Add\", \"inputs\": [\"x\", \"one\"], \"outputs\": [\"sum\"]},"
    "             {\"op\": \"Reshape\", \"inputs\": [\"sum\", \"to\"], \"outputs\": [\"y\"]}],"
    " \"outputs\": [\"y\"]}";

static opfuse_client *client;
static opfuse_graph *graph;
static opfuse_tensor *tensors[2];

static opfuse_connect_options private_options(void)
{
    return (opfuse_connect_options){.size = sizeof(opfuse_connect_options),
                                    .daemon = OPFUSE_DAEMON_PRIVATE,
                                    .program = test_build_path("opfused")};
}

// Nothing that the options point to outlives the call.
static opfuse_status load(const char *path, size_t shape_count, opfuse_graph **loaded)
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

static float *values(int tensor)
{
    return opfuse_tensor_data(tensors[tensor]);
}

static void set_up(void)
{
    unsetenv("OPFUSE_CACHE_DIR");
    opfuse_connect_options options = private_options();
    assert_ok(opfuse_connect(&options, &client));
    assert_ok(load(NULL, 2, &graph));
    for (int i = 0; i < 2; i++)
        assert_ok(opfuse_tensor_new(client, 6 * sizeof(float), &tensors[i]));
}

static void tear_down(void)
{
    opfuse_disconnect(client);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
}

static void assert_adds_one(opfuse_graph *loaded)
{
    values(0)[5] += 10;
    assert_ok(opfuse_run(loaded, &tensors[0], &tensors[1], NULL));
    ck_assert_float_eq(values(1)[5], values(0)[5] + 1);
}

static opfuse_status submit(size_t step, void *tag)
{
    return opfuse_submit(graph, &tensors[step % 2], &tensors[(step + 1) % 2], NULL, tag);
}

static bool is_readable(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = opfuse_fd(client), .events = POLLIN}, 1, timeout_ms) == 1;
}

static int64_t status_field(const char *key)
{
    struct reply reply = {0};
    link_request(&client->link, "status");
    ck_assert(link_call(&client->link, -1, &reply, last_error()));
    int64_t value = map_int(reply.result, key, 0);
    reply_free(&reply);
    return value;
}

static pid_t executor(void)
{
    pid_t pid = (pid_t)status_field("executor_pid");
    ck_assert_int_gt(pid, 0);
    return pid;
}

// Leaves a run in flight that can never finish, and returns its executor.
static pid_t strand_a_run(void *tag)
{
    assert_adds_one(graph);
    pid_t pid = executor();
    ck_assert_int_eq(kill(pid, SIGSTOP), 0);
    assert_ok(submit(0, tag));
    return pid;
}

static const char *write_model(const char *name)
{
    const char *path = arena_printf(test_arena(), "%s/%s", test_directory(), name);
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fputs(document, file);
    fclose(file);
    return path;
}

START_TEST(describes_and_runs)
{
    const opfuse_port *output = opfuse_output(graph, 0);
    ck_assert_str_ne(opfuse_device_name(client), "");
    ck_assert_int_eq(opfuse_info(graph)->kernels, 1);
    ck_assert_str_eq(opfuse_input(graph, 0)->name, "x");
    ck_assert_str_eq(opfuse_input(graph, 0)->dim_names[0], "n");
    ck_assert_str_eq(opfuse_info(graph)->metadata->producer_name, "");
    ck_assert(!opfuse_input(graph, 1) && !opfuse_output(graph, 1));
    ck_assert(output->dtype == OPFUSE_FLOAT32 && output->rank == 2 && output->dims[1] == 3);
    ck_assert_uint_eq(output->bytes, 24);
    assert_adds_one(graph);
}

START_TEST(refuses_and_goes_on)
{
    opfuse_graph *other;
    opfuse_tensor *small;
    const char summed[] =
        "{\"inputs\": [{\"name\": \"a\", \"dtype\": \"int64\", \"shape\": [1]}],"
        " \"nodes\": [{\"op\": \"ReduceSum\", \"inputs\": [\"a\", \"a\"], \"outputs\": [\"y\"]}],"
        " \"outputs\": [\"y\"]}";
    assert_status(opfuse_load_memory(client, summed, strlen(summed), NULL, &other),
                  OPFUSE_NEEDS_CONSTANT);
    ck_assert_ptr_null(other);
    assert_status(load("gone.onnx", 2, &other), OPFUSE_BAD_REQUEST);
    assert_said("gone.onnx");
    assert_status(opfuse_load_memory(client, "junk", 4, NULL, &other), OPFUSE_INVALID_GRAPH);
    assert_status(opfuse_tensor_new(client, SIZE_MAX, &small), OPFUSE_LIMIT_EXCEEDED);
    assert_ok(opfuse_tensor_new(client, 23, &small));
    assert_status(opfuse_run(graph, &small, &tensors[1], NULL), OPFUSE_BAD_REQUEST);
    assert_said("'x' needs");
    assert_status(opfuse_run(graph, tensors, tensors, NULL), OPFUSE_BAD_REQUEST);
    assert_said("overlaps");

    struct {
        opfuse_run_options known;
        int64_t later;
    } newer = {{sizeof newer, OPFUSE_HIGH, .deadline_ms = 60000}, 0};
    assert_ok(opfuse_run(graph, &tensors[0], &tensors[1], &newer.known));
    newer.later = 1;
    assert_status(opfuse_run(graph, &tensors[0], &tensors[1], &newer.known), OPFUSE_UNSUPPORTED);
    newer.known = (opfuse_run_options){offsetof(opfuse_run_options, deadline_ms), OPFUSE_LOW,
                                       .deadline_ms = -1};
    assert_ok(opfuse_run(graph, &tensors[0], &tensors[1], &newer.known));
    newer.known.size = 0;
    assert_status(opfuse_run(graph, &tensors[0], &tensors[1], &newer.known), OPFUSE_BAD_REQUEST);
    assert_adds_one(graph);
}

START_TEST(surveys_and_loads_a_descriptor)
{
    int fd = memfd_from_bytes("model", document, strlen(document), &(struct error){0});
    opfuse_shape shapes[] = {{"x", 1, {6}, NULL}, {"to", 1, {2}, (int64_t[]){2, 3}}};
    opfuse_load_options options = {sizeof options, shapes, .shape_count = 2};
    opfuse_survey *survey;
    assert_ok(opfuse_survey_fd(client, fd, &options, &survey));
    ck_assert_uint_eq(survey->obstacle_count, 0);
    ck_assert_int_eq(survey->port_bytes, 12 * sizeof(float));
    opfuse_survey_free(survey);

    opfuse_graph *second;
    assert_ok(opfuse_load_fd(client, fd, &options, &second));
    ck_assert_str_eq(opfuse_info(second)->hash, opfuse_info(graph)->hash);

    shapes[0].dims[0] = 7;
    assert_ok(opfuse_survey_fd(client, fd, &options, &survey));
    ck_assert_uint_eq(survey->obstacle_count, 1);
    ck_assert_uint_eq(survey->obstacles->node, 1);
    ck_assert_str_eq(survey->obstacles->name, "y");
    opfuse_survey_free(survey);

    close(fd);
    assert_ok(opfuse_reconnect(client));
    assert_status(opfuse_survey_fd(client, -1, NULL, &survey), OPFUSE_BAD_REQUEST);
    assert_status(opfuse_load_fd(client, -1, NULL, &second), OPFUSE_BAD_REQUEST);
}

// More than the channel's buffers hold, so that sending has to read replies.
START_TEST(queued_runs_keep_their_order)
{
    static char tags[1000];
    void *tag;
    for (size_t step = 0; step < COUNT_OF(tags); step++)
        assert_ok(submit(step, &tags[step]));
    assert_ok(opfuse_run(graph, &tensors[0], &tensors[1], NULL));
    ck_assert_float_eq(values(1)[0], sizeof tags + 1);
    opfuse_unload(graph);
    for (size_t step = 0; step < COUNT_OF(tags); step++) {
        ck_assert(is_readable(0));
        assert_ok(opfuse_collect(client, 0, &tag));
        ck_assert_ptr_eq(tag, &tags[step]);
    }
    ck_assert(!is_readable(0));
    assert_status(opfuse_collect(client, -1, &tag), OPFUSE_NOT_READY);
}

START_TEST(a_lost_executor_costs_only_the_run)
{
    void *tag;
    pid_t pid = strand_a_run(&tag);
    assert_status(opfuse_collect(client, 10, &tag), OPFUSE_NOT_READY);
    kill(pid, SIGKILL);
    ck_assert(is_readable(-1));
    assert_status(opfuse_collect(client, -1, &tag), OPFUSE_DEVICE_LOST);
    ck_assert_ptr_eq(tag, &tag);
    assert_adds_one(graph);
    // With no run in flight, it costs nothing.
    kill(executor(), SIGKILL);
    ck_assert(is_readable(-1));
    assert_adds_one(graph);
}

START_TEST(reconnecting_restores_what_it_can)
{
    opfuse_graph *replaced, *rewritten;
    void *tag;
    assert_ok(load(write_model("rewritten.json"), 2, &rewritten));
    assert_ok(load(write_model("replaced.json"), 2, &replaced));
    ck_assert_int_eq(chdir(test_directory()), 0);
    ck_assert(unlink("replaced.json") == 0 && truncate("rewritten.json", 10) == 0);
    int fd = opfuse_fd(client);
    strand_a_run(&tag);
    kill(client->link.daemon, SIGKILL);
    assert_status(opfuse_collect(client, -1, &tag), OPFUSE_DISCONNECTED);
    assert_status(submit(0, NULL), OPFUSE_DISCONNECTED);

    assert_status(opfuse_reconnect(client), OPFUSE_INVALID_GRAPH);
    assert_said("rewritten.json has changed");
    ck_assert_float_eq(values(0)[5], 10);
    assert_adds_one(graph);
    assert_adds_one(replaced);
    assert_status(opfuse_run(rewritten, &tensors[0], &tensors[1], NULL), OPFUSE_BAD_REQUEST);
    opfuse_unload(rewritten);
    assert_ok(opfuse_reconnect(client));
    ck_assert(opfuse_fd(client) == fd && opfuse_info(graph)->cache_hit);
    assert_adds_one(replaced);
}

START_TEST(a_forked_child_leaves_the_parent_alone)
{
    assert_ok(submit(0, NULL));
    pid_t child = fork();
    if (child == 0) {
        bool refused = submit(0, NULL) == OPFUSE_BAD_REQUEST &&
                       opfuse_collect(client, -1, NULL) == OPFUSE_BAD_REQUEST &&
                       opfuse_reconnect(client) == OPFUSE_BAD_REQUEST;
        opfuse_unload(graph);
        opfuse_disconnect(client);
        _exit(refused ? 0 : 1);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    assert_ok(opfuse_collect(client, -1, NULL));
    assert_adds_one(graph);
}

START_TEST(a_request_too_long_for_a_packet)
{
    char *name = memset(arena_alloc(test_arena(), MAX_PACKET_BYTES + 1, 1), 'x', MAX_PACKET_BYTES);
    const char *text = arena_printf(
        test_arena(),
        "{\"inputs\": [{\"name\": \"%s\", \"dtype\": \"float32\", \"shape\": [6]}], \"outputs\": "
        "[\"y\"], \"nodes\": [{\"op\": \"Neg\", \"inputs\": [\"%s\"], \"outputs\": [\"y\"]}]}",
        name, name);
    assert_ok(opfuse_load_memory(client, text, strlen(text), NULL, &graph));
    values(0)[5] = 3;
    assert_ok(submit(0, NULL));
    assert_ok(opfuse_collect(client, -1, NULL));
    ck_assert_float_eq(values(1)[5], -3);
}

START_TEST(a_value_too_long_for_a_request)
{
    enum { COUNT = 1 << 19 };
    float *many = arena_new(test_arena(), float, COUNT);
    many[COUNT - 1] = 41;
    opfuse_shape shapes[] = {{"x", 1, {COUNT}, many}, {"to", 1, {2}, (int64_t[]){2, -1}}};
    opfuse_load_options options = {sizeof options, shapes, .shape_count = 2};
    assert_ok(opfuse_load_memory(client, document, strlen(document), &options, &graph));
    many[COUNT - 1] = 0;
    assert_ok(opfuse_reconnect(client));
    assert_ok(opfuse_tensor_new(client, COUNT * sizeof(float), &tensors[1]));
    assert_ok(opfuse_run(graph, NULL, &tensors[1], NULL));
    ck_assert_float_eq(values(1)[COUNT - 1], 42);
    shapes[0].name = "z";
    assert_status(opfuse_load_memory(client, document, strlen(document), &options, &graph),
                  OPFUSE_BAD_REQUEST);
    assert_said("no input 'z'");
}

START_TEST(a_model_in_memory_names_no_files)
{
    const char *text = "{\"constants\": [{\"name\": \"w\", \"file\": \"w.npy\"}], "
                       "\"outputs\": [\"w\"]}";
    assert_status(opfuse_load_memory(client, text, strlen(text), NULL, &graph), OPFUSE_BAD_REQUEST);
    assert_said("load it by its path");
    assert_status(opfuse_load_memory(client, NULL, 0, NULL, &graph), OPFUSE_INVALID_GRAPH);
    assert_said("empty");
}

// y = -past, with x appended to it.
static const char history[] =
    "{\"inputs\": [{\"name\": \"x\", \"dtype\": \"float32\", \"shape\": [\"n\"]},"
    "              {\"name\": \"past\", \"dtype\": \"float32\", \"shape\": [\"length\"]}],"
    " \"nodes\": [{\"op\": \"Concat\", \"inputs\": [\"past\", \"x\"], \"outputs\": [\"present\"],"
    "              \"attrs\": {\"axis\": 0}},"
    "             {\"op\": \"Neg\", \"inputs\": [\"present\"], \"outputs\": [\"y\"]}],"
    " \"outputs\": [\"y\", \"present\"]}";

static opfuse_graph *load_history(size_t state_count)
{
    opfuse_graph *loaded;
    opfuse_state_pair pair = {"present", "past"};
    opfuse_shape example = {"x", 1, {2}, NULL};
    opfuse_load_options options = {sizeof options, .example = &example, .example_count = 1,
                                   .state = &pair, .state_count = state_count};
    assert_ok(opfuse_load_memory(client, history, strlen(history), &options, &loaded));
    return loaded;
}

static opfuse_tensor *growing(bool on_device)
{
    opfuse_tensor *tensor;
    opfuse_tensor_options options = {sizeof options, .grows = 1, .on_device = on_device};
    assert_ok(opfuse_tensor_create(client, &options, &tensor));
    return tensor;
}

static opfuse_tensor *filled(int64_t count, float value)
{
    opfuse_tensor *tensor = growing(false);
    assert_ok(opfuse_tensor_reshape(tensor, OPFUSE_FLOAT32, 1, &count));
    for (int64_t i = 0; i < count; i++)
        ((float *)opfuse_tensor_data(tensor))[i] = value;
    return tensor;
}

static void assert_holds(const opfuse_tensor *tensor, int64_t count, float first, float last)
{
    size_t rank;
    const int64_t *dims = opfuse_tensor_dims(tensor, &rank);
    const float *data = opfuse_tensor_data(tensor);
    ck_assert(dims && rank == 1);
    ck_assert_int_eq(dims[0], count);
    ck_assert_float_eq(data[0], first);
    ck_assert_float_eq(data[count - 1], last);
}

START_TEST(each_run_gives_its_sizes)
{
    opfuse_graph *open = load_history(0);
    const opfuse_port *x = opfuse_input(open, 0);
    ck_assert(x->is_open && x->dims[0] == -1 && x->bytes == 0);
    ck_assert_str_eq(x->dim_names[0], "n");
    opfuse_tensor *inputs[] = {tensors[0], filled(2000, 2)}, *outputs[] = {tensors[1], NULL};
    assert_status(opfuse_run(open, inputs, outputs, NULL), OPFUSE_BAD_REQUEST);
    assert_said("'x' is open");
    assert_status(opfuse_tensor_reshape(inputs[0], OPFUSE_FLOAT32, 1, (int64_t[]){7}),
                  OPFUSE_BAD_REQUEST);
    assert_status(opfuse_tensor_reshape(inputs[1], OPFUSE_FLOAT32, 1, (int64_t[]){-1}),
                  OPFUSE_BAD_REQUEST);

    inputs[0] = filled(2, 1);
    assert_status(opfuse_run(open, inputs, outputs, NULL), OPFUSE_TOO_SMALL);
    ck_assert_int_eq(opfuse_tensor_dims(outputs[0], NULL)[0], 2002);
    outputs[0] = growing(false);
    assert_ok(opfuse_run(open, inputs, outputs, NULL));
    assert_holds(outputs[0], 2002, -2, -1);
    assert_status(opfuse_run(graph, outputs, &tensors[1], NULL), OPFUSE_BAD_REQUEST);
    assert_said("must be 6, not 2002");

    inputs[1] = inputs[0];
    assert_ok(opfuse_prepare(open, inputs, outputs, NULL));
    assert_holds(outputs[0], 4, -2, -2);
    ck_assert_uint_eq(opfuse_tensor_size(outputs[0]), 4 * sizeof(float));
}

START_TEST(submitted_runs_pass_on_their_shapes)
{
    opfuse_graph *open = load_history(0);
    opfuse_tensor *x = filled(2, 1), *on_device = growing(true), *last = growing(false);
    opfuse_tensor *chain[] = {filled(2, 5), tensors[0], on_device, last};
    ck_assert_ptr_null(opfuse_tensor_data(on_device));
    for (int step = 0; step < 3; step++)
        assert_ok(opfuse_submit(open, (opfuse_tensor *[]){x, chain[step]},
                                (opfuse_tensor *[]){chain[step + 1], NULL}, NULL, NULL));
    for (int step = 0; step < 3; step++)
        assert_ok(opfuse_collect(client, -1, NULL));
    assert_holds(last, 8, -5, -1);

    opfuse_tensor *inputs[] = {x, on_device}, *outputs[] = {last, NULL};
    assert_ok(opfuse_reconnect(client));
    assert_status(opfuse_run(open, inputs, outputs, NULL), OPFUSE_STATE_LOST);
    assert_ok(
        opfuse_run(open, (opfuse_tensor *[]){x, x}, (opfuse_tensor *[]){NULL, on_device}, NULL));
    assert_ok(opfuse_run(open, inputs, outputs, NULL));
    assert_holds(last, 6, -1, -1);
}

static opfuse_status append(float value, opfuse_state_action action)
{
    opfuse_run_options options = {sizeof options, .state = action, .state_length = 2};
    opfuse_tensor *x = filled(2, value);
    return opfuse_run(graph, &x, &tensors[1], &options);
}

START_TEST(an_output_grows_to_a_size_from_data)
{
    const char counted[] =
        "{\"inputs\": [{\"name\": \"n\", \"dtype\": \"int64\", \"shape\": [1]}],"
        " \"nodes\": [{\"op\": \"Expand\", \"inputs\": [\"n\", \"n\"], \"outputs\": [\"y\"]}],"
        " \"outputs\": [\"y\"]}";
    opfuse_graph *filled;
    opfuse_tensor *count, *output;
    opfuse_tensor_options growing = {sizeof growing, .grows = 1};
    assert_ok(opfuse_load_memory(client, counted, strlen(counted), NULL, &filled));
    ck_assert(opfuse_output(filled, 0)->is_open && !opfuse_input(filled, 0)->is_open);
    assert_ok(opfuse_tensor_new(client, sizeof(int64_t), &count));
    assert_ok(opfuse_tensor_create(client, &growing, &output));
    int64_t *n = opfuse_tensor_data(count);
    *n = 5000;
    assert_ok(opfuse_prepare(filled, &count, &output, NULL));
    ck_assert_ptr_null(opfuse_tensor_dims(output, NULL));
    assert_ok(opfuse_run(filled, &count, &output, NULL));
    ck_assert_int_eq(opfuse_tensor_dims(output, NULL)[0], 5000);
    ck_assert_int_eq(((int64_t *)opfuse_tensor_data(output))[4999], 5000);
    *n = 50000;
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_ok(opfuse_submit(filled, &count, &output, NULL, NULL));
        assert_status(opfuse_collect(client, -1, NULL), attempt ? OPFUSE_OK : OPFUSE_TOO_SMALL);
    }
    ck_assert_uint_eq(opfuse_tensor_size(output), 50000 * sizeof(int64_t));
}
END_TEST

START_TEST(state_is_kept_or_known_to_be_lost)
{
    graph = load_history(1);
    const opfuse_graph_info *info = opfuse_info(graph);
    ck_assert(info->input_count == 1 && info->output_count == 1 && info->state_count == 1);
    for (int value = 1; value <= 3; value++)
        assert_ok(append((float)value, OPFUSE_STATE_CONTINUE));
    assert_holds(tensors[1], 6, -1, -3);
    assert_status(append(4, OPFUSE_STATE_CONTINUE), OPFUSE_TOO_SMALL);
    ck_assert_int_eq(info->state_length, 6);
    assert_ok(append(5, OPFUSE_STATE_SHORTEN));
    assert_holds(tensors[1], 4, -1, -5);

    for (int mishap = 0; mishap < 2; mishap++) {
        if (mishap) {
            kill(executor(), SIGKILL);
            ck_assert(is_readable(-1));
        } else {
            assert_ok(opfuse_reconnect(client));
        }
        assert_status(append(6, OPFUSE_STATE_CONTINUE), OPFUSE_STATE_LOST);
        assert_status(append(6, OPFUSE_STATE_SHORTEN), OPFUSE_STATE_LOST);
        assert_ok(append(7, OPFUSE_STATE_RESET));
        assert_ok(append(8, OPFUSE_STATE_CONTINUE));
        assert_holds(tensors[1], 4, -7, -8);
    }
}

static int new_file(int seals)
{
    int fd = memfd_create("frame", MFD_ALLOW_SEALING);
    ck_assert(ftruncate(fd, 4096) == 0 && fcntl(fd, F_ADD_SEALS, seals) == 0);
    return fd;
}

// For two planes of three floats, with one in each row.
static void assert_reads_planes(opfuse_tensor *tensor, const opfuse_plane *planes, float first)
{
    for (size_t i = 0; i < 6; i++) {
        const opfuse_plane *plane = &planes[i / 3];
        off_t offset = (off_t)(plane->offset + i % 3 * plane->stride);
        ck_assert_int_eq(pwrite(plane->fd, &(float){first + (float)i}, 4, offset), 4);
    }
    assert_ok(opfuse_run(graph, &tensor, &tensors[1], NULL));
    for (int i = 0; i < 6; i++)
        ck_assert_float_eq(values(1)[i], first + (float)i + 1);
}

START_TEST(imported_planes_are_shared_or_copied)
{
    int sealed = new_file(F_SEAL_SHRINK), loose = new_file(0);
    const opfuse_plane planes[][2] = {{{sealed, 8, 12, 3, 4}, {sealed, 101, 4, 3, 4}},
                                      {{loose, 8, 12, 3, 4}, {loose, 4084, 4, 3, 4}},
                                      {{loose, 200, 7, 3, 4}, {sealed, 200, 9, 3, 4}}};
    opfuse_tensor *imported[3];
    for (int i = 0; i < 3; i++) {
        assert_ok(opfuse_tensor_import(client, planes[i], 2, &imported[i]));
        ck_assert_uint_eq(opfuse_tensor_size(imported[i]), 24);
        ck_assert_ptr_null(opfuse_tensor_data(imported[i]));
        assert_reads_planes(imported[i], planes[i], 10);
    }
    ck_assert_int_eq(status_field("buffers"), 2 + 3);
    assert_ok(opfuse_reconnect(client));
    for (int i = 0; i < 3; i++)
        assert_reads_planes(imported[i], planes[i], 20);
    opfuse_tensor_free(imported[0]);
    assert_reads_planes(imported[2], planes[2], 30);
    assert_status(opfuse_run(graph, &tensors[0], &imported[2], NULL), OPFUSE_UNSUPPORTED);
    ck_assert(ftruncate(loose, 2048) == 0 && close(loose) == 0 && close(sealed) == 0);
    assert_status(opfuse_run(graph, &imported[1], &tensors[1], NULL), OPFUSE_BAD_REQUEST);
    assert_said("shortened");
    assert_ok(opfuse_run(graph, &imported[2], &tensors[1], NULL));
    opfuse_tensor_free(imported[2]);
    ck_assert_int_eq(status_field("buffers"), 2 + 1);

    int fd = new_file(F_SEAL_SHRINK);
    const opfuse_plane misfits[] = {{fd, 4085, 4, 3, 4},     {fd, 0, SIZE_MAX, 3, 4},
                                    {fd, SIZE_MAX, 4, 3, 4}, {fd, 0, 3, 3, 4},
                                    {fd, 0, 4, SIZE_MAX, 4}, {-1, 0, 4, 3, 4}};
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        const opfuse_plane pair[] = {{fd, 0, 4, 3, 4}, misfits[i]};
        assert_status(opfuse_tensor_import(client, pair, 2, imported), OPFUSE_BAD_REQUEST);
        assert_said("plane 1");
    }
    ck_assert_int_eq(status_field("buffers"), 2 + 1);
    close(fd);
}

START_TEST(formats_have_their_planes)
{
    const opfuse_plane wanted[][3] = {
        [OPFUSE_NV12] = {{9, 0, 32, 4, 6}, {9, 128, 32, 2, 6}},
        [OPFUSE_I420] = {{9, 0, 32, 4, 6}, {9, 128, 16, 2, 3}, {9, 160, 16, 2, 3}},
        [OPFUSE_YUYV] = {{9, 0, 32, 4, 12}},
        [OPFUSE_RGB] = {{9, 0, 32, 4, 18}},
        [OPFUSE_BGR] = {{9, 0, 32, 4, 18}}};
    opfuse_plane planes[OPFUSE_MAX_PLANES];
    size_t count;
    for (opfuse_pixel_format format = 0; format < COUNT_OF(wanted); format++) {
        assert_ok(opfuse_frame_planes(format, 6, 4, 9, 32, planes, &count));
        ck_assert(count == 3 || !wanted[format][count].rows);
        for (size_t i = 0; i < count; i++) {
            ck_assert_int_eq(planes[i].fd, 9);
            ck_assert_mem_eq(&planes[i].offset, &wanted[format][i].offset, 4 * sizeof(size_t));
        }
    }
    assert_ok(opfuse_frame_planes(OPFUSE_RGB, 5, 3, 9, 0, planes, &count));
    ck_assert_uint_eq(planes[0].stride, 15);
    assert_status(opfuse_frame_planes(OPFUSE_NV12, 6, 3, 9, 0, planes, &count), OPFUSE_BAD_REQUEST);
    assert_status(opfuse_frame_planes(OPFUSE_I420, 6, 4, 9, 7, planes, &count), OPFUSE_BAD_REQUEST);
    assert_status(opfuse_frame_planes(OPFUSE_YUYV, 6, 4, 9, 8, planes, &count), OPFUSE_BAD_REQUEST);
    assert_status(opfuse_frame_planes(OPFUSE_NV12, 6, 4, 9, SIZE_MAX / 2, planes, &count),
                  OPFUSE_LIMIT_EXCEEDED);
}

START_TEST(connecting_says_what_went_wrong)
{
    opfuse_connect_options options = private_options();
    options.config = write_model("not.conf");
    assert_status(opfuse_connect(&options, &client), OPFUSE_BAD_REQUEST);
    assert_said("not.conf: line 1");
    options.program = options.socket = arena_printf(test_arena(), "%s/gone", test_directory());
    assert_status(opfuse_connect(&options, &client), OPFUSE_DISCONNECTED);
    assert_said("cannot start");
    options.daemon = OPFUSE_DAEMON_EITHER;
    assert_status(opfuse_connect(&options, &client), OPFUSE_DISCONNECTED);
    assert_said("cannot connect");
    ck_assert_ptr_null(client);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("library");
    TCase *connected = tcase_create("connected"), *unconnected = tcase_create("unconnected");
    tcase_add_checked_fixture(connected, set_up, tear_down);
    tcase_add_test(connected, describes_and_runs);
    tcase_add_test(connected, refuses_and_goes_on);
    tcase_add_test(connected, surveys_and_loads_a_descriptor);
    tcase_add_test(connected, queued_runs_keep_their_order);
    tcase_add_test(connected, a_lost_executor_costs_only_the_run);
    tcase_add_test(connected, reconnecting_restores_what_it_can);
    tcase_add_test(connected, a_forked_child_leaves_the_parent_alone);
    tcase_add_test(connected, a_request_too_long_for_a_packet);
    tcase_add_test(connected, a_value_too_long_for_a_request);
    tcase_add_test(connected, a_model_in_memory_names_no_files);
    tcase_add_test(connected, each_run_gives_its_sizes);
    tcase_add_test(connected, submitted_runs_pass_on_their_shapes);
    tcase_add_test(connected, an_output_grows_to_a_size_from_data);
    tcase_add_test(connected, state_is_kept_or_known_to_be_lost);
    tcase_add_test(connected, imported_planes_are_shared_or_copied);
    tcase_add_test(unconnected, formats_have_their_planes);
    tcase_add_test(unconnected, connecting_says_what_went_wrong);
    suite_add_tcase(suite, connected);
    suite_add_tcase(suite, unconnected);
    return suite;
}
