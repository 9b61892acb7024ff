// libopfuse with open dimensions, sizes from data, device tensors and state.
#include "tests/suites/client/library_fixture.h"

#include <signal.h>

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

static opfuse_status append(float value, opfuse_state_action action)
{
    opfuse_run_options options = {sizeof options, .state = action, .state_length = 2};
    opfuse_tensor *x = filled(2, value);
    return opfuse_run(graph, &x, &tensors[1], &options);
}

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

void add_size_cases(TCase *connected)
{
    tcase_add_test(connected, each_run_gives_its_sizes);
    tcase_add_test(connected, submitted_runs_pass_on_their_shapes);
    tcase_add_test(connected, an_output_grows_to_a_size_from_data);
    tcase_add_test(connected, state_is_kept_or_known_to_be_lost);
}
