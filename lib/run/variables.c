// Where the variables of a run lie: at their ports where they can, and otherwise from
// the end of the arena down. A launch then takes one buffer for them and its temporaries.
#include "base/util.h"
#include "run/installed.h"

#include <inttypes.h>
#include <string.h>

static bool note_need(bool *is_needed)
{
    bool is_news = !*is_needed;
    *is_needed = true;
    return is_news;
}

static bool writes_needed(const struct instance *instance, const struct plan_launch *launch)
{
    list_each (argument, &launch->arguments)
        if (argument->space == SPACE_VARIABLE && argument->is_written &&
            instance->course.variables[argument->port].is_needed)
            return true;
    return false;
}

static bool spread_needs(struct instance *instance, const struct instruction *does)
{
    const struct plan *plan = instance_plan(instance);
    struct variable_state *variables = instance->course.variables;
    bool *is_skipped = instance->pace.is_skipped, has_news = false;
    if (does->op == OP_SWAP && variables[does->variable].is_needed)
        return note_need(&variables[does->first].is_needed);
    if (does->op == OP_READ && does->variable >= plan->inputs.count)
        return note_need(&variables[does->variable].is_needed);
    for (int i = does->first + does->count - 1; does->op == OP_LAUNCH && i >= does->first; i--) {
        const struct plan_launch *launch = &plan->launches.items[i];
        if (is_skipped[i] && !writes_needed(instance, launch))
            continue;
        is_skipped[i] = false;
        list_each (earlier, &launch->needs)
            is_skipped[*earlier] = false;
        list_each (argument, &launch->arguments)
            if (argument->space == SPACE_VARIABLE && !argument->is_written)
                has_news |= note_need(&variables[argument->port].is_needed);
    }
    return has_news;
}

void variables_choose_launches(struct instance *instance)
{
    const struct plan *plan = instance_plan(instance);
    memset(instance->pace.is_skipped, true, (size_t)plan->launches.count);
    for (int i = 0; i < plan->lifetimes.count; i++)
        instance->course.variables[i].is_needed = i >= plan->inputs.count &&
                                                  i < instance->port_count &&
                                                  !instance->ports[i].binding.is_unwanted;
    for (bool has_news = true; has_news;) {
        has_news = false;
        for (int at = plan->instructions.count - 1; at >= 0; at--)
            has_news |= spread_needs(instance, &plan->instructions.items[at].does);
    }
}

void variables_begin(struct instance *instance)
{
    struct course *course = &instance->course;
    course->cells.count = 0;
    for (int i = 0; i < instance_plan(instance)->lifetimes.count; i++) {
        struct variable_state *variable = &course->variables[i];
        *variable = (struct variable_state){.is_needed = variable->is_needed};
        if (i < instance_plan(instance)->inputs.count)
            variable->place = port_place(instance, &instance->ports[i]);
    }
}

// One that grows takes twice its room, so that a loop seldom moves it.
static enum step place_in_heap(struct instance *instance, struct queue queue,
                               const struct plan_instruction *place, struct error *error)
{
    struct course *course = &instance->course;
    struct slab *slab = &instance->workspace->slabs[SLAB_ARENA];
    struct variable_state *variable = &course->variables[place->does.variable], before = *variable;
    if (before.room && place->value <= before.room)
        return STEP_MORE;
    int64_t old_start = slab->capacity - (int64_t)before.place.offset - before.room;
    int64_t room = round_up(max64(max64(place->value, 2 * before.room), 1), TENSOR_ALIGNMENT);
    if (before.room && !place->does.keeps)
        heap_give_back(&course->cells, old_start);
    int64_t start =
        heap_take(&course->cells, room,
                  instance_plan(instance)->lifetimes.items[place->does.variable], course->next);
    if (!slab_has(slab, start + room))
        return STEP_LACKS_MEMORY;
    variable->place = (struct place){slab->buffer, (size_t)(slab->capacity - start - room)};
    variable->room = room;
    instance->workspace->zero_bytes =
        min64(instance->workspace->zero_bytes, (int64_t)variable->place.offset);
    if (!before.room || !place->does.keeps)
        return STEP_MORE;
    heap_give_back(&course->cells, old_start);
    return queue_copy(queue, variable->place, before.place, (size_t)before.room, error)
               ? STEP_MORE
               : STEP_FAILED;
}

enum step variables_place(struct instance *instance, struct queue queue,
                          const struct plan_instruction *place, struct error *error)
{
    int number = place->does.variable;
    if (!check_tensor_limit(instance, place->value, error)) {
        fail_in(error, "node '%.200s'", place->text);
        return STEP_FAILED;
    }
    struct port_state *port = number < instance->port_count ? &instance->ports[number] : NULL;
    if (port && port->state && !slab_has(port->state, (int64_t)port->binding.offset + place->value))
        return STEP_LACKS_MEMORY;
    if (!port || !place->value || !port_is_in_place(port) ||
        (!port->state && place->value > port->binding.room))
        return place_in_heap(instance, queue, place, error);
    instance->course.variables[number].place = port_home(port);
    return STEP_MORE;
}

bool check_tensor_limit(const struct instance *instance, int64_t bytes, struct error *error)
{
    int64_t limit = instance->limits.tensor_bytes;
    return !limit || bytes <= limit ||
           fail(error, ERROR_LIMIT_EXCEEDED,
                "a tensor would take %" PRId64
                " bytes, and the limit [request] tensor_bytes is %" PRId64,
                bytes, limit);
}

void variables_route_outputs(struct instance *instance)
{
    for (int i = instance_plan(instance)->inputs.count; i < instance->port_count; i++) {
        struct port_state *port = &instance->ports[i];
        const struct variable_state *variable = &instance->course.variables[i];
        port->bytes = port->port->bytes;
        port->route = variable->room && port->bytes ? ROUTE_STAGED : ROUTE_NONE;
        port->staging = &instance->workspace->slabs[SLAB_ARENA];
        port->staging_offset = (int64_t)variable->place.offset;
    }
}
