// The tensors of a plan: where they lie.
#include "codegen/planning.h"

#include "base/util.h"

static enum space space_of(const struct value *value)
{
    if (value->placement == PLACE_INPUT)
        return SPACE_INPUT;
    if (value->output >= 0)
        return SPACE_OUTPUT;
    return value->placement == PLACE_FOLDED ? SPACE_WEIGHTS : SPACE_ARENA;
}

void describe_tensors(struct planning *planning)
{
    const struct fusion *fusion = planning->fusion;
    struct arena *arena = planning->graph->arena;
    size_t count = (size_t)fusion->values.count;
    const enum dtype *dtypes = dtypes_in_memory(planning);
    planning->tensors = arena_new(arena, struct tensor, count);
    for (size_t id = 0; id < count; id++) {
        const struct value *value = &fusion->values.items[id];
        planning->tensors[id] = (struct tensor){
            .node = value->node,
            .space = space_of(value),
            .port = value->placement == PLACE_INPUT ? value->node->input_index : value->output,
            .dtype = dtypes[id],
            .count = node_count(value->node),
        };
    }
}

struct tensor *tensor_of(const struct planning *planning, const struct node *node)
{
    const struct node *whole = value_of(planning->fusion, node)->whole;
    return &planning->tensors[whole ? whole->id : node->id];
}

int64_t tensor_bytes(const struct tensor *tensor)
{
    return tensor->count * (int64_t)dtype_size(tensor->dtype);
}

// A large constant is a weight of its own, which other plans can share. Each weight takes whole
// pages and a buffer, so the small ones lie together.
static bool lies_alone(const struct tensor *tensor)
{
    enum { LEAST_BYTES = 32 << 10 };
    return tensor->space == SPACE_WEIGHTS && tensor_bytes(tensor) >= LEAST_BYTES;
}

static void place_constant(struct planning *planning, struct tensor *tensor, struct plan *plan)
{
    const struct tensor *neighbour = lies_alone(tensor) ? NULL : planning->small_constant;
    tensor->port = neighbour ? neighbour->port : plan->weights.count;
    if (!neighbour)
        list_push(planning->graph->arena, &plan->weights, 0);
    if (!lies_alone(tensor))
        planning->small_constant = tensor;
    tensor->block.offset = plan->weights.items[tensor->port];
    plan->weights.items[tensor->port] += tensor->block.bytes;
    plan->weight_bytes += tensor->block.bytes;
    list_push(planning->graph->arena, &planning->weights, tensor);
}

static void note_use(struct planning *planning, struct tensor *tensor, int launch,
                     struct plan *plan)
{
    tensor->block.last = launch;
    if (tensor->is_listed)
        return;
    tensor->is_listed = true;
    tensor->block.first = launch;
    tensor->block.bytes = round_up(tensor_bytes(tensor), TENSOR_ALIGNMENT);
    if (tensor->space == SPACE_WEIGHTS) {
        place_constant(planning, tensor, plan);
    } else if (tensor->space == SPACE_ARENA && !tensor->is_counters) {
        list_push(planning->graph->arena, &planning->temporaries, tensor);
        tensor->number = planning->temporaries.count;
    }
}

// Every launch leaves its counters zero, so all share the start of the arena.
static int64_t place_counters(const argument_list *arguments)
{
    int64_t end = 0;
    list_each (argument, arguments) {
        if (argument->tensor->is_counters) {
            argument->tensor->block.offset = end;
            end += argument->tensor->block.bytes;
        }
    }
    return end;
}

static void place_temporaries(struct planning *planning, int64_t start, struct plan *plan)
{
    int count = planning->temporaries.count;
    struct block **blocks = arena_new(planning->graph->arena, struct block *, (size_t)count);
    for (int i = 0; i < count; i++)
        blocks[i] = &planning->temporaries.items[i]->block;
    struct arena_use use = place_blocks(blocks, count, plan->launches.count);
    for (int i = 0; i < count; i++)
        blocks[i]->offset += start;
    plan->counter_bytes = start;
    plan->arena_bytes = start + use.bytes;
    plan->live_bytes = start + use.live_bytes;
}

int buffer_owner(const struct target *target, const argument_list *arguments, int number)
{
    const struct argument *own = &arguments->items[number];
    enum space space = own->tensor->space;
    if (own->is_image || lies_alone(own->tensor) ||
        (space != SPACE_ARENA && space != SPACE_WEIGHTS))
        return number;
    const struct argument *other = arguments->items;
    while (other->is_image || lies_alone(other->tensor) || other->tensor->space != space ||
           (other->is_written != own->is_written && target->kind != TARGET_NVIDIA))
        other++;
    return (int)(other - arguments->items);
}

static struct plan_argument plan_argument_of(const struct target *target,
                                             const argument_list *arguments, int number)
{
    const struct argument *argument = &arguments->items[number];
    const struct tensor *tensor = argument->tensor;
    struct plan_argument result = {.space = tensor->space,
                                   .port = tensor->port,
                                   .offset = tensor->block.offset,
                                   .bytes = tensor_bytes(tensor),
                                   .skip = argument->skip * (int64_t)dtype_size(tensor->dtype),
                                   .dtype = tensor->dtype,
                                   .is_written = argument->is_written,
                                   .shares_buffer =
                                       buffer_owner(target, arguments, number) != number};
    if (argument->is_image) {
        result.space = SPACE_IMAGE;
        result.image_height = (int)tensor->node->shape.dims[0];
        result.image_width = (int)tensor->node->shape.dims[1];
    }
    return result;
}

void place_tensors(struct planning *planning, struct plan *plan)
{
    const argument_list *arguments = planning->arguments;
    int64_t counter_bytes = 0;
    for (int launch = 0; launch < plan->launches.count; launch++) {
        list_each (argument, &arguments[launch])
            note_use(planning, argument->tensor, launch, plan);
        counter_bytes = max64(counter_bytes, place_counters(&arguments[launch]));
    }
    place_temporaries(planning, counter_bytes, plan);
    for (int launch = 0; launch < plan->launches.count; launch++)
        for (int number = 0; number < arguments[launch].count; number++)
            list_push(planning->graph->arena, &plan->launches.items[launch].arguments,
                      plan_argument_of(&planning->target, &arguments[launch], number));
}

// Fusion's copies are not among the graph's nodes, which folding goes by.
static struct node *node_to_fold(const struct planning *planning, const struct tensor *tensor)
{
    struct node *node = value_of(planning->fusion, tensor->node)->node;
    return node->id >= planning->graph->nodes.count ? node->inputs[0] : node;
}

constant_list plan_constants(const struct plan *plan)
{
    const struct planning *planning = plan->planning;
    constant_list constants = {0};
    if (planning)
        list_each (item, &planning->weights)
            list_push(planning->graph->arena, &constants,
                      (struct plan_constant){node_to_fold(planning, *item), (*item)->dtype,
                                             (*item)->port, (*item)->block.offset});
    return constants;
}

int64_t plan_memory(const struct plan *plan)
{
    return plan->planning ? (int64_t)plan->planning->graph->arena->total_bytes : 0;
}
