#include "ops/bfloat16.h"

#include "graph/build.h"
#include "ops/call.h"

#include <float.h>
#include <math.h>
#include <pthread.h>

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

void round_to_bfloat16(struct arena *arena, struct operation *cast)
{
    struct schema *schema = arena_copy(arena, cast->schema, sizeof *schema);
    struct onnx_operator *row = arena_copy(arena, schema->row, sizeof *row);
    row->lower = lower_rounding;
    schema->row = row;
    cast->schema = schema;
}
