// libopfuse: connecting, loading, running, and going on after faults.
#include "base/util.h"
#include "proto/memfd.h"
#include "tests/suites/client/library_fixture.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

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
    tcase_add_test(unconnected, connecting_says_what_went_wrong);
    add_size_cases(connected);
    add_plane_cases(connected, unconnected);
    suite_add_tcase(suite, connected);
    suite_add_tcase(suite, unconnected);
    return suite;
}
