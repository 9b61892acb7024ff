#include "ops/bfloat16.h"

#include "graph/build.h"
#include "ops/call.h"
#include "proto/decode.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { PATTERNS = 1 << 16, LEAST_EXPONENT = FLT_MIN_EXP - 1, MOST_EXPONENT = FLT_MAX_EXP - 1 };

static uint32_t widened_bits[PATTERNS];

static void fill_widened_bits(void)
{
    for (uint32_t i = 0; i < PATTERNS; i++)
        widened_bits[i] = i << 16;
}

static struct node *look_up(struct graph *graph, const void *floats, int count, struct node *places)
{
    places = ir_cast(graph, places, DTYPE_I32);
    return places ? ir_gather(graph, ir_weight(graph, DTYPE_F32, EXTENTS(count), floats),
                              places->shape, &(struct gather_map){{-1}}, &places)
                  : NULL;
}

// As a gather it folds when the weights are packed, and no sooner.
struct node *widen_bfloat16(struct graph *graph, struct node *bits)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_widened_bits);
    return look_up(graph, widened_bits, PATTERNS, bits);
}

static struct node *with(struct graph *graph, struct node *x, enum scalar_op op, double number)
{
    return ir_binary(graph, op, x, ir_real(graph, DTYPE_F32, number));
}

// The power of two below x. The logarithm errs only beside one, which either choice rounds to.
static struct node *leading_power(struct graph *graph, struct node *x)
{
    enum { COUNT = MOST_EXPONENT - LEAST_EXPONENT + 1 };
    float *powers = arena_new(graph->arena, float, COUNT);
    for (int i = 0; i < COUNT; i++)
        powers[i] = ldexpf(1, LEAST_EXPONENT + i);
    struct node *size = with(graph, ir_unary(graph, SCALAR_ABS, x), SCALAR_MAX, FLT_MIN);
    struct node *exponent = with(graph, ir_unary(graph, SCALAR_LOG, size), SCALAR_MUL, M_LOG2E);
    struct node *place = with(graph, exponent, SCALAR_SUB, LEAST_EXPONENT);
    return look_up(graph, powers, COUNT, with(graph, place, SCALAR_MIN, COUNT - 1));
}

static struct node *lower_rounding(struct call *call)
{
    enum { STEPS = 1 << 7 }; // from one power of two to the next
    struct graph *graph = call->graph;
    struct node *x = ir_cast(graph, call->inputs.items[0], DTYPE_F32);
    struct node *power = leading_power(graph, x);
    struct node *steps = with(graph, ir_binary(graph, SCALAR_DIV, x, power), SCALAR_MUL, STEPS);
    steps = ir_unary(graph, SCALAR_ROUND, steps);
    return ir_binary(graph, SCALAR_MUL, with(graph, steps, SCALAR_MUL, 1.0 / STEPS), power);
}

static void make_it_round(struct arena *arena, struct operation *cast)
{
    struct schema *schema = arena_copy(arena, cast->schema, sizeof *schema);
    struct onnx_operator *row = arena_copy(arena, schema->row, sizeof *row);
    row->lower = lower_rounding;
    schema->row = row;
    cast->schema = schema;
}

bool is_bfloat16(const struct table *found, const struct value *value)
{
    return table_get(found, &(uintptr_t){(uintptr_t)value}, sizeof(uintptr_t));
}

static void mark(struct table *found, struct value *value)
{
    if (value)
        table_put(found, &(uintptr_t){(uintptr_t)value}, sizeof(uintptr_t), value);
}

// A subgraph's inputs and outputs end with those of its node.
static void pass_on(struct table *found, const value_list *from, const value_list *to)
{
    for (int i = 1; i <= from->count && i <= to->count; i++)
        if (is_bfloat16(found, from->items[from->count - i]))
            mark(found, to->items[to->count - i]);
}

// How many of an operator's first outputs have the type of its floats.
static int float_outputs(const struct operation *operation)
{
    static const char none[] = " ArgMax ArgMin Equal Greater GreaterOrEqual IsInf IsNaN Less "
                               "LessOrEqual NonZero QuantizeLinear Shape Size ",
                      one[] = " Dropout MaxPool TopK ";
    char word[64];
    snprintf(word, sizeof word, " %s ", operation->origin.op);
    return strstr(none, word) ? 0 : strstr(one, word) ? 1 : operation->outputs.count;
}

static bool is_bfloat16_tensor(const msgpack_object *tensor)
{
    return string_is(map_get(tensor, "dtype"), BFLOAT16_NAME);
}

static bool gives_bfloat16(struct table *found, struct operation *operation)
{
    const value_list *inputs = &operation->inputs;
    bool is_like = strcmp(operation->origin.op, "CastLike") == 0;
    if (is_like || strcmp(operation->origin.op, "Cast") == 0) {
        bool rounds = is_like ? is_bfloat16(found, inputs->items[1])
                              : map_int(operation->attributes, "to", 0) == BFLOAT16_IN_ONNX;
        if (rounds)
            make_it_round(found->arena, operation);
        return rounds;
    }
    list_each (input, inputs)
        if (is_bfloat16(found, *input))
            return true;
    return is_bfloat16_tensor(map_get(operation->attributes, "value"));
}

static void find_among(struct table *found, const operation_list *operations)
{
    list_each (item, operations) {
        struct operation *operation = *item;
        list_each (subgraph, &operation->subgraphs) {
            pass_on(found, &operation->inputs, &subgraph->inputs);
            find_among(found, &subgraph->operations);
            pass_on(found, &subgraph->outputs, &operation->outputs);
        }
        if (!operation->schema || operation->subgraphs.count || !gives_bfloat16(found, operation))
            continue;
        for (int i = 0; i < float_outputs(operation); i++)
            mark(found, operation->outputs.items[i]);
    }
}

void find_bfloat16(const struct document *document, struct table *found)
{
    list_each (constant, &document->constants)
        if (is_bfloat16_tensor((*constant)->constant))
            mark(found, *constant);
    find_among(found, &document->operations);
}
