// Reading documents, and what lowering promises the passes. Values are checked in
// tests/conformance.
#include "base/text.h"
#include "base/util.h"
#include "graph/fold.h"
#include "ops/lower.h"
#include "ops/schema.h"
#include "passes/hash.h"
#include "proto/memfd.h"
#include "tests/tools/support/support.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define INPUT(name, dtype, shape) "{'name':'" name "','dtype':'" dtype "','shape':[" shape "]}"
#define CONSTANT(name, dtype, shape, data)                                                         \
    "{'name':'" name "','dtype':'" dtype "','shape':[" shape "],'data':[" data "]}"
#define NODE(op, inputs, output, attrs)                                                            \
    "{'op':'" op "','inputs':[" inputs "],'outputs':['" output "'],'attrs':{" attrs "}}"
#define GRAPH(inputs, constants, nodes)                                                            \
    "{'inputs':[" inputs "],'constants':[" constants "],'nodes':[" nodes "],'outputs':['y']}"
#define X INPUT("x", "float32", "2,3")
#define IMAGE INPUT("x", "float32", "1,2,8,8")
#define ON_X(op, attrs) GRAPH(X, "", NODE(op, "'x'", "y", attrs))
#define WITH_INTS(op, count, data, attrs)                                                          \
    GRAPH(X, CONSTANT("k", "int64", count, data), NODE(op, "'x','k'", "y", attrs))
#define ONLY(constant) GRAPH("", constant, "")

static struct error error;
static name_list needed;

static struct graph *lower_with(struct lower_request request, const char *text)
{
    request.document = test_document("%s", text);
    return lower_document(test_arena(), &request, &needed, &error);
}

static struct graph *lower(const char *text)
{
    struct graph *graph = lower_with((struct lower_request){0}, text);
    ck_assert_msg(graph, "%s", error.message);
    return graph;
}

static void expect_error(const struct graph *graph, enum error_code code, const char *part)
{
    ck_assert_msg(!graph, "accepted, though it should fail with: %s", part);
    ck_assert_msg(strstr(error.message, part), "'%s' lacks '%s'", error.message, part);
    ck_assert_str_eq(error_code_name(error.code), error_code_name(code));
}

struct refusal {
    const char *document, *part;
};

static const struct refusal invalid[] = {
    {"[]", "the graph: expected a map"},
    {"{'node':[]}", "unknown key 'node'"},
    {"{'opset':'21'}", "'opset' must be a positive integer"},
    {"{'nodes':{}}", "'nodes' must be a list"},
    {"{}", "no outputs"},
    {"{'outputs':['y']}", "outputs[0]: 'y' is not an input"},
    {GRAPH(X, CONSTANT("x", "int8", "", "1"), ""), "constants[0]: the name 'x' is defined twice"},
    {GRAPH(X, "", NODE("Abs", "'x'", "y", "") "," NODE("Constant", "", "y", "'value_int':1")),
     "the name 'y' is defined twice"},
    {GRAPH(X, CONSTANT("y", "int8", "", "1"), NODE("Abs", "'x'", "y", "")), "'y' is defined twice"},
    {"{'optional_inputs':[{'name':'w','data':[]}]}", "optional_inputs[0]: unknown key 'data'"},
    {ONLY(CONSTANT("y", "uint16", "", "65536")), "not a value of uint16"},
    {ONLY(CONSTANT("y", "uint32", "", "-1")), "not a value of uint32"},
    {GRAPH(X "," X, "", ""), "inputs[1]: the name 'x' is defined twice"},
    {GRAPH(X, "", NODE("Abs", "'x'", "x", "")), "node 'x' (Abs): outputs[0]: the name 'x' is"},
    {GRAPH(X, "", "{'outputs':['y']}"), "nodes[0]: 'op' is missing"},
    {GRAPH(X, "", NODE("Abs", "'z'", "y", "")), "node 'y' (Abs): inputs[0]: 'z' is not"},
    {GRAPH(X, "", NODE("Abs", "'x\\u0000'", "y", "")), "NUL"},
    {GRAPH(X, "", NODE("Abs", "'z'", "y", "") "," NODE("Abs", "'y'", "z", "")), "cycle"},
    {GRAPH(X, "", NODE("Abs", "'x'", "y", "") "," NODE("Abs", "'z'", "z", "")), "cycle: 'z'"},
    {GRAPH(INPUT("y", "float32", "-2"), "", ""), "input 'y': dimension 0 must be"},
    {ONLY(CONSTANT("y", "int8", "2", "1")), "constant 'y': shape 2 takes 2 elements"},
    {ONLY(CONSTANT("y", "int8", "2", "1,128")), "element 1 of 'data' is not a value of int8"},
    {ONLY(CONSTANT("y", "int32", "", "1.5")), "not a value of int32"},
    {ONLY(CONSTANT("y", "float32", "-1", "")), "negative"},
    {ONLY("{'name':'y','dtype':'int8','shape':[]}"), "either 'data', or 'buffer'"},
    {ONLY("{'name':'y','dtype':'int8','shape':[],'file':'w.npy'}"), "opens no 'file'"},
    {ON_X("Add", ""), "input 1 (b) is missing"},
    {GRAPH(X, "", NODE("Abs", "'x','x'", "y", "")), "2 inputs, but takes at most 1"},
    {GRAPH(X, "", NODE("Max", "'x',''", "y", "")), "input 1 (x) is missing"},
    {ON_X("Not", ""), "input 0 (x) cannot be float32"},
    {ON_X("Concat", ""), "attribute 'axis' is missing"},
    {ON_X("Softmax", "'axis':1.5"), "attribute 'axis' must be an integer"},
    {ON_X("Softmax", "'axis':2"), "axis 2 is out of range for rank 2"},
    {ON_X("Transpose", "'perm':[0,0]"), "axis 0 is named twice"},
    {ON_X("MaxPool", "'kernel_shape':[2]"), "rank must be at least 3"},
    {WITH_INTS("Add", "", "1", ""), "inputs 0 and 1 must have one dtype"},
    {WITH_INTS("Reshape", "2", "4,-1", ""), "cannot reshape 2x3 to 4x-1"},
    {WITH_INTS("Reshape", "2", "-1,-1", ""), "cannot reshape"},
    {WITH_INTS("Squeeze", "1", "0", ""), "does not have extent 1"},
    {WITH_INTS("Split", "1", "9223372036854775807", ""), "do not add up to 2"},
    {WITH_INTS("Pad", "4", "0,0,-3,0", ""), "removes more"},
    {WITH_INTS("Tile", "2", "-1,1", ""), "negative"},
    {WITH_INTS("TopK", "1", "4", ""), "cannot take 4 of 3"},
    {GRAPH(X "," INPUT("z", "float32", "4"), "",
           "{'op':'Add','name':'sum','inputs':['x','z'],'outputs':['y']}"),
     "node 'sum' (Add): shapes 2x3 and 4 do not broadcast"},
    {GRAPH(IMAGE, "", NODE("MaxPool", "'x'", "y", "'kernel_shape':[2,2],'strides':[0,1]")),
     "'strides' cannot hold 0"},
    {GRAPH(IMAGE, "", NODE("Conv", "'x','x'", "y", "'pads':[1,1,1,1],'auto_pad':'VALID'")),
     "cannot both be given"},
    {GRAPH(IMAGE, "", NODE("Conv", "'x','x'", "y", "'kernel_shape':[3,3]")), "does not match"},
};

START_TEST(faults_are_named)
{
    expect_error(lower_with((struct lower_request){0}, invalid[_i].document), ERROR_INVALID_GRAPH,
                 invalid[_i].part);
}
END_TEST

static const struct refusal unsupported[] = {
    {"{'opset':99}", "opset 99"},
    {ON_X("Frobnicate", ""), "operator Frobnicate (node 'y')"},
    {ON_X("Relu", "'alpha':1"), "attribute 'alpha' of Relu"},
    {ON_X("Relu", "'layout':'NHWC'"), "attribute 'layout' of Relu"},
    {ON_X("ReduceMean", "'axes':[0]"), "at opset 21, where it is an input"},
    {ON_X("RMSNormalization", ""), "needs 23 or later"},
    {ON_X("Cast", "'to':16"), "bfloat16"},
    {GRAPH(INPUT("x", "float32", "1,1,1,1,1,1"), "",
           NODE("MaxPool", "'x'", "y", "'kernel_shape':[1,1,1,1]")),
     "4-D MaxPool"},
    {ONLY(CONSTANT("y", "uint64", "", "1")), "dtype uint64 (constant 'y')"},
    {WITH_INTS("Unsqueeze", "7", "0,1,2,3,4,5,6", ""), "rank 9"},
    {GRAPH(INPUT("x", "int64", "100"), "",
           NODE("ReduceMax", "'x'", "n", "") "," NODE("CumSum", "'x','n'", "y", "")),
     "computed at run time from input 'x'"},
    {GRAPH(X, "",
           NODE("Unique", "'x'", "a", "") "," NODE("Unique", "'a'", "b", "") "," NODE(
               "Resize", "'b'", "y", "'mode':'area','nearest_mode':'even'")),
     "not supported: operator Unique (node 'a' and 1 more); Resize with mode=area (node 'y'); "
     "Resize with nearest_mode=even (node 'y')"},
};

START_TEST(gaps_are_named)
{
    expect_error(lower_with((struct lower_request){0}, unsupported[_i].document), ERROR_UNSUPPORTED,
                 unsupported[_i].part);
}
END_TEST

START_TEST(all_needed_inputs_are_listed_at_once)
{
    const char *text = GRAPH(
        X "," INPUT("a", "int64", "1") "," INPUT("b", "int64", "1") "," INPUT("c", "int64", "6"),
        "",
        NODE("Shape", "'c'", "n", "") "," NODE("Max", "'a','n'", "size", "") "," NODE(
            "ReduceSum", "'x','size'", "sum", "") "," NODE("Unsqueeze", "'sum','b'", "y", ""));
    expect_error(lower_with((struct lower_request){0}, text), ERROR_NEEDS_CONSTANT, "'a', 'b';");
    ck_assert_int_eq(needed.count, 2);
    ck_assert_str_eq(needed.items[1], "b");
}
END_TEST

static struct graph *lower_at(const char *shapes)
{
    return lower_with((struct lower_request){.shapes = test_document("%s", shapes)},
                      GRAPH(INPUT("a", "int8", "'n',-1,2") "," INPUT("y", "int8", "'n'"), "", ""));
}

START_TEST(shapes_fix_open_dimensions)
{
    ck_assert_int_eq(typical_count(lower_at("{'a':[5,0,2]}")->outputs.items[0].node), 5);
    ck_assert_int_eq(typical_count(lower_at("{'a':[5,1,2],'y':[4]}")->outputs.items[0].node), 4);
    expect_error(lower_at("{'a':[5,1,3]}"), ERROR_INVALID_GRAPH, "fixed at 2");
    expect_error(lower_at("{'a':[5]}"), ERROR_INVALID_GRAPH, "rank 3");
    ck_assert_int_eq(lower_at("{'y':[5]}")->inputs.items[0].traits.open_axes, 1U << 1);
    expect_error(lower_at("{'z':[5]}"), ERROR_BAD_REQUEST, "'z'");
    expect_error(lower_at("{'y':[-1]}"), ERROR_BAD_REQUEST, "must be a size");
    struct graph *graph = lower_with((struct lower_request){.shapes = test_document("{'y':[2,3]}")},
                                     GRAPH("{'name':'y','dtype':'int8'}", "", ""));
    ck_assert_int_eq(typical_count(graph->outputs.items[0].node), 6);
}
END_TEST

START_TEST(a_name_with_two_sizes_settles_nothing)
{
    struct lower_request request = {.shapes = test_document("{'a':[2,5]}")};
    const char *text = GRAPH(INPUT("a", "int8", "'n','n'") "," INPUT("y", "int8", "'n'"), "", "");
    ck_assert_ptr_nonnull(lower_with(request, text)->outputs.items[0].node->shape.dims[0].open);
}
END_TEST

START_TEST(an_optional_input_exists_only_with_a_shape)
{
    const char *text = "{'optional_inputs':[" INPUT("y", "int8", "'n'") "],'constants':[" CONSTANT(
        "y", "int8", "2", "3,3") "],'outputs':['y']}";
    struct graph *graph = lower(text);
    ck_assert_int_eq(graph->inputs.count, 0);
    ck_assert_mem_eq(fold_value(graph, graph->outputs.items[0].node), "\3\3", 2);
    graph = lower_with((struct lower_request){.shapes = test_document("{'y':[7]}")}, text);
    ck_assert_int_eq(graph->inputs.count, 1);
    ck_assert_int_eq(typical_count(graph->outputs.items[0].node), 7);
}
END_TEST

START_TEST(limits_hold)
{
    const char *text =
        GRAPH(X, "", NODE("Abs", "'x'", "a", "") "," NODE("Concat", "'a','a'", "y", "'axis':0"));
    ck_assert(lower_with((struct lower_request){.max_nodes = 2, .max_tensor_bytes = 48}, text));
    expect_error(lower_with((struct lower_request){.max_nodes = 1}, text), ERROR_LIMIT_EXCEEDED,
                 "2 nodes");
    expect_error(lower_with((struct lower_request){.max_tensor_bytes = 47}, text),
                 ERROR_LIMIT_EXCEEDED, "node 'y' (Concat)");
}
END_TEST

START_TEST(an_oversized_resize_makes_no_table)
{
    const char *text = GRAPH(X, CONSTANT("k", "int64", "2", "2,3000000"),
                             NODE("Resize", "'x','','','k'", "y", ""));
    expect_error(lower_with((struct lower_request){.max_tensor_bytes = 48}, text),
                 ERROR_LIMIT_EXCEEDED, "2x3000000");
    ck_assert_uint_lt(test_arena()->total_bytes, 1000000);
}
END_TEST

START_TEST(the_limit_covers_an_operators_inner_constants)
{
    const char *text =
        GRAPH("", CONSTANT("w", "float32", "1,1,2,2", "1,2,3,4"),
              NODE("ConvTranspose", "'w','w'", "y", "'output_shape':[2,2],'strides':[1,1000000]"));
    expect_error(lower_with((struct lower_request){.max_tensor_bytes = 1000}, text),
                 ERROR_LIMIT_EXCEEDED, "node 'y' (ConvTranspose)");
}
END_TEST

static const struct source *find_buffer(void *context, int64_t handle, struct error *fault)
{
    static struct source source;
    if (handle != 1) {
        (fail)(fault, ERROR_BAD_REQUEST, "buffer %d is not attached", (int)handle);
        return NULL;
    }
    ck_assert(source_open(&source, *(int *)context, "buffer 1", fault));
    return &source;
}

static struct graph *lower_from_buffer(int fd, int handle, int offset)
{
    return lower_with(
        (struct lower_request){.find_buffer = find_buffer, .context = &fd},
        arena_printf(test_arena(),
                     ONLY("{'name':'y','dtype':'int8','shape':[2],'buffer':%d,'offset':%d}"),
                     handle, offset));
}

START_TEST(buffers_are_bounded)
{
    int fd = memfd_from_bytes("buffer", (int8_t[]){1, 2, 3, 4}, 4, &(struct error){0});
    struct graph *graph = lower_from_buffer(fd, 1, 2);
    ck_assert_mem_eq(fold_value(graph, graph->outputs.items[0].node), "\3\4", 2);
    expect_error(lower_from_buffer(fd, 1, 3), ERROR_BAD_REQUEST, "pass the end of buffer 1");
    expect_error(lower_from_buffer(fd, 7, 0), ERROR_BAD_REQUEST, "buffer 7 is not attached");
    close(fd);
}
END_TEST

START_TEST(lists_are_exact)
{
    struct graph *graph = lower(ONLY(CONSTANT("y", "int64", "2", "9007199254740993,-1")));
    ck_assert(*(const int64_t *)fold_value(graph, graph->outputs.items[0].node) == (1LL << 53) + 1);
    graph = lower(ONLY(CONSTANT("y", "float32", "2", "'-inf','nan'")));
    const float *reals = fold_value(graph, graph->outputs.items[0].node);
    ck_assert(reals[0] == -INFINITY && isnan(reals[1]));
    graph = lower(ONLY(CONSTANT("y", "uint32", "2", "4294967295,0")));
    ck_assert(*(const uint32_t *)fold_value(graph, graph->outputs.items[0].node) == UINT32_MAX);
}
END_TEST

static bool hash_alike(const char *a, const char *b)
{
    struct digest first = graph_hash(lower(a), false, false);
    struct digest second = graph_hash(lower(b), false, false);
    return memcmp(&first, &second, sizeof first) == 0;
}

#define ADDING(shape, data)                                                                        \
    GRAPH(X, CONSTANT("k", "float32", shape, data), NODE("Add", "'x','k'", "y", ""))
#define BIASED(bias)                                                                               \
    GRAPH(IMAGE, CONSTANT("b", "float32", "1", bias), NODE("Conv", "'x','x','b'", "y", ""))
#define RESIZED(scale)                                                                             \
    GRAPH(X, CONSTANT("k", "float32", "2", "1," scale),                                            \
          NODE("Resize", "'x','','k'", "y", "'mode':'linear'"))

START_TEST(the_hash_covers_what_lowering_reads_and_no_weight)
{
    ck_assert(hash_alike(ADDING("3", "1,2,3"), ADDING("3", "0,0,0")));
    ck_assert(hash_alike(BIASED("0"), BIASED("2")));
    ck_assert(hash_alike(WITH_INTS("Gather", "2", "0,1", ""), WITH_INTS("Gather", "2", "1,1", "")));
    ck_assert(!hash_alike(ADDING("", "1"), ADDING("", "2")));
    ck_assert(!hash_alike(RESIZED("1.7"), RESIZED("1.8")));
    ck_assert(
        !hash_alike(WITH_INTS("Pad", "4", "0,1,0,0", ""), WITH_INTS("Pad", "4", "0,0,0,1", "")));
    ck_assert(hash_alike(GRAPH(X, "", NODE("Abs", "'x'", "a", "") "," NODE("Exp", "'a'", "y", "")),
                         GRAPH(X, CONSTANT("unused", "string", "", ""),
                               NODE("Exp", "'b'", "y", "") "," NODE(
                                   "Loop", "'y'", "dead", "") "," NODE("Abs", "'x'", "b", ""))));
}
END_TEST

START_TEST(a_long_chain_in_reverse_needs_no_stack)
{
    enum { LENGTH = 50000 };
    struct text nodes = {.arena = test_arena()};
    text_printf(&nodes, NODE("Neg", "'%d'", "y", ""), LENGTH - 1);
    for (int i = LENGTH - 1; i > 0; i--)
        text_printf(&nodes, "," NODE("Neg", "'%d'", "%d", ""), i - 1, i);
    struct graph *graph = lower(
        arena_printf(test_arena(), GRAPH(INPUT("0", "int8", ""), "", "%s"), text_string(&nodes)));
    ck_assert_int_eq(graph->nodes.count, LENGTH + 1);
    ck_assert(graph->nodes.items[7]->ends_operator);
    ck_assert_str_eq(graph->nodes.items[7]->origin->name, "7");
}
END_TEST

static void check_names_are_distinct(const parameter_list *parameters)
{
    list_each (parameter, parameters)
        ck_assert_ptr_eq(find_parameter(parameters, parameter->name), parameter);
}

START_TEST(each_row_is_well_formed_at_each_opset)
{
    for (int place = 0; operator_at(place); place++) {
        const struct onnx_operator *row = operator_at(place);
        ck_assert_ptr_eq(find_operator(row->name), row);
        ck_assert(!row->formula != !row->lower);
        for (int opset = row->since; opset <= NEWEST_OPSET; opset++) {
            const struct schema *schema = schema_parse(test_arena(), row, opset);
            check_names_are_distinct(&schema->inputs);
            check_names_are_distinct(&schema->attributes);
            msgpack_object_kv nil = {0};
            list_each (attribute, &schema->attributes) {
                nil.key = *test_document("'%s'", attribute->name);
                ck_assert(!check_attribute(schema, &nil, &error));
                ck_assert_int_eq(error.code, ERROR_INVALID_GRAPH);
            }
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lower");
    TCase *tests = tcase_create("lower");
    tcase_add_loop_test(tests, faults_are_named, 0, COUNT_OF(invalid));
    tcase_add_loop_test(tests, gaps_are_named, 0, COUNT_OF(unsupported));
    tcase_add_test(tests, all_needed_inputs_are_listed_at_once);
    tcase_add_test(tests, shapes_fix_open_dimensions);
    tcase_add_test(tests, a_name_with_two_sizes_settles_nothing);
    tcase_add_test(tests, an_optional_input_exists_only_with_a_shape);
    tcase_add_test(tests, limits_hold);
    tcase_add_test(tests, the_limit_covers_an_operators_inner_constants);
    tcase_add_test(tests, an_oversized_resize_makes_no_table);
    tcase_add_test(tests, buffers_are_bounded);
    tcase_add_test(tests, lists_are_exact);
    tcase_add_test(tests, the_hash_covers_what_lowering_reads_and_no_weight);
    tcase_add_test(tests, a_long_chain_in_reverse_needs_no_stack);
    tcase_add_test(tests, each_row_is_well_formed_at_each_opset);
    suite_add_tcase(suite, tests);
    return suite;
}
