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

struct size tensor_bytes(const struct tensor *tensor)
{
    return size_mul(tensor->count, (int64_t)dtype_size(tensor->dtype));
}

// A large constant is a weight of its own, which other plans can share. Each weight takes whole
// pages and a buffer, so the small ones lie together.
static bool lies_alone(const struct tensor *tensor)
{
    enum { LEAST_BYTES = 32 << 10 };
    return tensor->space == SPACE_WEIGHTS && tensor_bytes(tensor).literal >= LEAST_BYTES;
}

static void place_constant(struct planning *planning, struct tensor *tensor, struct plan *plan)
{
    const struct tensor *neighbour = lies_alone(tensor) ? NULL : planning->small_constant;
    tensor->port = neighbour ? neighbour->port : plan->weights.count;
    if (!neighbour)
        list_push(planning->graph->arena, &plan->weights, 0);
    if (!lies_alone(tensor))
        planning->small_constant = tensor;
    tensor->block.open_offset = SIZE(plan->weights.items[tensor->port]);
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
    tensor->block.open_bytes = size_round_up(tensor_bytes(tensor), TENSOR_ALIGNMENT);
    tensor->block.bytes = round_up(size_typical(tensor->count) * (int64_t)dtype_size(tensor->dtype),
                                   TENSOR_ALIGNMENT);
    if (tensor->space == SPACE_WEIGHTS) {
        place_constant(planning, tensor, plan);
    } else if (tensor->space == SPACE_ARENA && !tensor->is_counters) {
        list_push(planning->graph->arena, &planning->temporaries, tensor);
        tensor->number = planning->temporaries.count;
    }
}

// Every launch leaves its counters zero, so all share the start of the arena.
static struct size place_counters(const argument_list *arguments)
{
    struct size end = SIZE(0);
    list_each (argument, arguments) {
        if (argument->tensor->is_counters) {
            argument->tensor->block.open_offset = end;
            end = size_add(end, argument->tensor->block.open_bytes);
        }
    }
    return end;
}

static void place_temporaries(struct planning *planning, struct size start, struct plan *plan)
{
    int count = planning->temporaries.count;
    struct block **blocks = arena_new(planning->graph->arena, struct block *, (size_t)count);
    bool is_open = false;
    for (int i = 0; i < count; i++) {
        blocks[i] = &planning->temporaries.items[i]->block;
        is_open |= blocks[i]->open_bytes.open != NULL;
    }
    struct arena_use use = place_blocks(blocks, count, plan->launches.count);
    for (int i = 0; i < count; i++)
        blocks[i]->open_offset = size_add(start, blocks[i]->offset);
    struct size end = is_open ? stack_blocks(blocks, count, start) : size_add(start, use.bytes);
    plan->counter_bytes = set_field(&planning->open, FIELD_COUNTER_BYTES, 0, 0, start);
    plan->arena_bytes = set_field(&planning->open, FIELD_ARENA_BYTES, 0, 0, end);
    plan->live_bytes = size_typical(start) + use.live_bytes;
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

static struct plan_argument plan_argument_of(struct planning *planning, int launch, int number)
{
    const argument_list *arguments = &planning->arguments[launch];
    const struct argument *argument = &arguments->items[number];
    const struct tensor *tensor = argument->tensor;
    struct open_fields *open = &planning->open;
    struct size skip = size_mul(argument->skip, (int64_t)dtype_size(tensor->dtype));
    struct plan_argument result = {
        .space = tensor->space,
        .port = tensor->port,
        .dtype = tensor->dtype,
        .is_written = argument->is_written,
        .may_be_unwanted = argument->may_be_unwanted,
        .shares_buffer = buffer_owner(&planning->target, arguments, number) != number};
    result.offset = set_field(open, FIELD_OFFSET, launch, number, tensor->block.open_offset);
    result.bytes = set_field(open, FIELD_BYTES, launch, number, tensor_bytes(tensor));
    result.skip = set_field(open, FIELD_SKIP, launch, number, skip);
    if (argument->is_image) {
        result.space = SPACE_IMAGE;
        result.image_height = (int)tensor->node->shape.dims[0].literal;
        result.image_width = (int)tensor->node->shape.dims[1].literal;
    }
    return result;
}

// A launch needs the last that wrote each of its temporaries, which needs any earlier one.
static void add_arguments(struct planning *planning, int number, struct plan_launch *launch)
{
    struct arena *arena = planning->graph->arena;
    for (int i = 0; i < planning->arguments[number].count; i++) {
        const struct argument *argument = &planning->arguments[number].items[i];
        list_push(arena, &launch->arguments, plan_argument_of(planning, number, i));
        if (argument->tensor->last_writer)
            list_push(arena, &launch->needs, argument->tensor->last_writer - 1);
        if (argument->is_written && argument->tensor->space == SPACE_ARENA)
            argument->tensor->last_writer = number + 1;
    }
}

void place_tensors(struct planning *planning, struct plan *plan)
{
    const argument_list *arguments = planning->arguments;
    struct size counter_bytes = SIZE(0);
    for (int launch = 0; launch < plan->launches.count; launch++) {
        list_each (argument, &arguments[launch])
            note_use(planning, argument->tensor, launch, plan);
        counter_bytes = size_max(counter_bytes, place_counters(&arguments[launch]));
    }
    place_temporaries(planning, counter_bytes, plan);
    for (int launch = 0; launch < plan->launches.count; launch++)
        add_arguments(planning, launch, &plan->launches.items[launch]);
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
                                             (*item)->port, (*item)->block.open_offset.literal});
    return constants;
}

int64_t plan_memory(const struct plan *plan)
{
    return plan->planning ? (int64_t)plan->planning->graph->arena->total_bytes : 0;
}
