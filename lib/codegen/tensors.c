// The tensors of a plan: where they lie.
#include "codegen/planning.h"

#include "base/source.h"
#include "base/util.h"
#include "graph/fold.h"
#include "graph/query.h"
#include "graph/signature.h"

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
            .planning = planning,
            .space = space_of(value),
            .port = value->placement == PLACE_INPUT ? value->node->input_index : value->output,
            .dtype = dtypes[id],
            .count = node_count(value->node),
        };
        if (value->placement == PLACE_INPUT)
            planning->tensors[id].block.open_offset =
                size_mul(value->node->input_start, (int64_t)dtype_size(dtypes[id]));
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
    return tensor->space == SPACE_WEIGHTS && tensor_bytes(tensor).literal >= LARGE_TENSOR_BYTES;
}

// Fusion's copies are not among the graph's nodes, which folding goes by.
static struct node *node_to_fold(const struct planning *planning, const struct tensor *tensor)
{
    struct node *node = value_of(planning->fusion, tensor->node)->node;
    bool is_copy = node->id >= planning->graph->nodes.count || node->primitive == PRIM_RESIDENT;
    return is_copy ? node->inputs[0] : node;
}

// Each block has its own copy of the nodes, with the same bytes behind them.
static const struct tensor *earlier_copy(struct planning *planning, struct tensor *tensor)
{
    struct arena scratch = {0};
    struct table places = {.arena = &scratch};
    LIST(int64_t) key = {0};
    list_push(&scratch, &key, tensor->dtype);
    node_list steps = fold_steps(&scratch, node_to_fold(planning, tensor));
    list_each (step, &steps) {
        const struct node *node = *step;
        bool is_stored = !node->data && node->primitive == PRIM_WEIGHT;
        struct signature signature = node_signature(node);
        for (int i = 0; i < signature.count; i++)
            list_push(&scratch, &key, signature.words[i]);
        list_push(&scratch, &key, is_stored ? (intptr_t)node->stored.source : (intptr_t)node->data);
        list_push(&scratch, &key, is_stored ? node->stored.offset : 0);
        for (int i = 0; !node->data && i < node->input_count; i++)
            list_push(&scratch, &key,
                      (struct node **)table_get(&places, &node->inputs[i]->id, sizeof(int)) -
                          steps.items);
        table_put(&places, &node->id, sizeof(int), step);
    }
    struct table *known = &planning->placed->large_constants;
    const struct tensor *earlier = table_get(known, key.items, (size_t)key.count * sizeof(int64_t));
    if (!earlier)
        table_put(known, key.items, (size_t)key.count * sizeof(int64_t), tensor);
    arena_free(&scratch);
    return earlier;
}

static void place_constant(struct planning *planning, struct tensor *tensor, struct plan *plan)
{
    const struct tensor *same =
        planning->step && lies_alone(tensor) ? earlier_copy(planning, tensor) : NULL;
    if (same) {
        tensor->port = same->port;
        return;
    }
    const struct tensor *neighbour = lies_alone(tensor) ? NULL : planning->placed->small_constant;
    tensor->port = neighbour ? neighbour->port : plan->weights.count;
    if (!neighbour)
        list_push(planning->graph->arena, &plan->weights, 0);
    if (!lies_alone(tensor))
        planning->placed->small_constant = tensor;
    tensor->block.open_offset = SIZE(plan->weights.items[tensor->port]);
    plan->weights.items[tensor->port] += tensor->block.bytes;
    plan->weight_bytes += tensor->block.bytes;
    list_push(planning->graph->arena, &planning->weights, tensor);
}

static void note_use(struct planning *planning, struct tensor *tensor, int launch,
                     struct plan *plan)
{
    // Nothing else may take its place while its level runs.
    tensor->block.last =
        plan->launches.items[planning->first_launch + launch].level - planning->first_launch;
    if (tensor->is_listed)
        return;
    tensor->is_listed = true;
    tensor->planning = planning;
    tensor->block.first = launch;
    tensor->block.open_bytes = size_round_up(tensor_bytes(tensor), TENSOR_ALIGNMENT);
    tensor->block.bytes = round_up(size_typical(tensor->count) * (int64_t)dtype_size(tensor->dtype),
                                   TENSOR_ALIGNMENT);
    if (tensor->space == SPACE_WEIGHTS) {
        place_constant(planning, tensor, plan);
    } else if (tensor->space == SPACE_ARENA && !tensor->is_counters) {
        list_push(planning->graph->arena, &planning->temporaries, tensor);
        tensor->number = ++planning->placed->temporaries;
    }
}

// Every launch leaves its counters zero, so all levels share the start of the arena.
static struct size place_counters(const argument_list *arguments, struct size end)
{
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
    struct arena_use use = place_blocks(blocks, count, planning->fusion->kernels.count);
    for (int i = 0; i < count; i++)
        blocks[i]->open_offset = size_add(start, blocks[i]->offset);
    planning->counter_bytes = start;
    planning->arena_bytes =
        is_open ? stack_blocks(blocks, count, start) : size_add(start, use.bytes);
    plan->counter_bytes = max64(plan->counter_bytes, size_example(start));
    plan->arena_bytes = max64(plan->arena_bytes, size_example(planning->arena_bytes));
    plan->live_bytes = max64(plan->live_bytes, size_typical(start) + use.live_bytes);
}

// NULL unless it is a block's port.
static const struct block_port *slot_of(const struct tensor *tensor)
{
    const struct flow_step *step = tensor->planning->step;
    if (!step || (tensor->space != SPACE_INPUT && tensor->space != SPACE_OUTPUT))
        return NULL;
    return &(tensor->space == SPACE_INPUT ? step->inputs : step->outputs).items[tensor->port];
}

// A variable that is no port lies in the arena's buffer.
static enum space space_of_buffer(const struct tensor *tensor)
{
    const struct block_port *slot = tensor->node ? slot_of(tensor) : NULL;
    return slot && slot->variable >= tensor->planning->placed->ports ? SPACE_ARENA : tensor->space;
}

int buffer_owner(const struct target *target, const argument_list *arguments, int number)
{
    const struct argument *own = &arguments->items[number];
    enum space space = space_of_buffer(own->tensor);
    if (own->is_image || lies_alone(own->tensor) ||
        (space != SPACE_ARENA && space != SPACE_WEIGHTS))
        return number;
    const struct argument *other = arguments->items;
    while (other->is_image || lies_alone(other->tensor) ||
           space_of_buffer(other->tensor) != space ||
           (other->is_written != own->is_written && target->kind != TARGET_NVIDIA))
        other++;
    return (int)(other - arguments->items);
}

int variable_of(const struct tensor *tensor)
{
    if (slot_of(tensor))
        return slot_of(tensor)->variable;
    return tensor->port +
           (tensor->space == SPACE_OUTPUT ? tensor->planning->graph->inputs.count : 0);
}

static struct plan_argument plan_argument_of(struct planning *planning, int launch, int number)
{
    const argument_list *arguments = &planning->arguments[launch];
    const struct argument *argument = &arguments->items[number];
    const struct tensor *tensor = argument->tensor;
    struct open_fields *open = &planning->open;
    struct size skip = size_mul(argument->skip, (int64_t)dtype_size(tensor->dtype));
    const struct block_port *slot = slot_of(tensor);
    struct plan_argument result = {
        .space = slot ? SPACE_VARIABLE : tensor->space,
        .port = slot ? slot->variable : tensor->port,
        .dtype = tensor->dtype,
        .is_written = argument->is_written,
        .may_be_unwanted = argument->may_be_unwanted,
        .shares_buffer = buffer_owner(&planning->target, arguments, number) != number};
    launch += planning->first_launch;
    result.offset = set_field(open, FIELD_OFFSET, launch, number,
                              slot ? slot->offset : tensor->block.open_offset);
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
            argument->tensor->last_writer = planning->first_launch + number + 1;
    }
}

// The parts of a concat lie apart, and a block's input may be its output too.
static bool may_overlap(const struct planning *planning, const struct argument *first,
                        const struct argument *second)
{
    const struct tensor *a = first->tensor, *b = second->tensor;
    if (a == b)
        return first->is_read || second->is_read ||
               value_of(planning->fusion, a->node)->placement != PLACE_ASSEMBLED;
    bool are_ports = (a->space == SPACE_INPUT || a->space == SPACE_OUTPUT) &&
                     (b->space == SPACE_INPUT || b->space == SPACE_OUTPUT);
    return planning->step && are_ports;
}

bool launches_conflict(const struct planning *planning, int first, int second)
{
    list_each (a, &planning->arguments[first])
        list_each (b, &planning->arguments[second])
            if ((a->is_written || b->is_written) && may_overlap(planning, a, b))
                return true;
    return false;
}

void place_tensors(struct planning *planning, struct plan *plan)
{
    const argument_list *arguments = planning->arguments;
    struct size counter_bytes = SIZE(0), of_level = SIZE(0);
    for (int launch = 0; launch < planning->fusion->kernels.count; launch++) {
        list_each (argument, &arguments[launch])
            note_use(planning, argument->tensor, launch, plan);
        const struct plan_launch *own = &plan->launches.items[planning->first_launch + launch];
        bool shares_level = launch > 0 && own[-1].level == own->level;
        of_level = place_counters(&arguments[launch], shares_level ? of_level : SIZE(0));
        counter_bytes = size_max(counter_bytes, of_level);
    }
    place_temporaries(planning, counter_bytes, plan);
    for (int launch = 0; launch < planning->fusion->kernels.count; launch++)
        add_arguments(planning, launch, &plan->launches.items[planning->first_launch + launch]);
}

constant_list plan_constants(const struct plan *plan)
{
    constant_list constants = {0};
    for (const struct planning *planning = plan->planning; planning; planning = planning->next)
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
