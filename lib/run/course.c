// Follows a plan's instructions, a slice at a time. Launches are enqueued ahead of the device,
// which is awaited only for a read, to time a block, and at the end of a slice.
#include "base/util.h"
#include "run/installed.h"

#include <inttypes.h>
#include <string.h>

// Sums of two then cannot overflow.
#define LARGEST_READ (1LL << 61)

struct slice {
    struct instance *instance;
    struct course *course;
    struct plan *plan;
    struct queue queue;
    struct error *error;
    int64_t budget_ns, began_ns;
    bool has_launched, is_over;
};

void course_create(struct instance *instance)
{
    const struct plan *plan = instance_plan(instance);
    struct arena *memory = &instance->memory;
    struct course *course = &instance->course;
    course->shapes = arena_new(memory, struct shape, (size_t)plan->inputs.count);
    course->registers = arena_new(memory, int64_t, (size_t)plan->registers.count);
    course->variables = arena_new(memory, struct variable_state, (size_t)plan->lifetimes.count);
    list_reserve(memory, &course->cells, plan->lifetimes.count + 1);
    variables_choose_launches(instance);
}

void course_begin(struct instance *instance)
{
    const struct plan *plan = instance_plan(instance);
    struct course *course = &instance->course;
    for (int i = 0; i < plan->inputs.count; i++)
        course->shapes[i] = plan->inputs.items[i].shape;
    course->next = 0;
    course->is_in_block = false;
    course->trips = 0;
    course->draws = instance->workspace->draws;
    variables_begin(instance);
}

static bool await_device(struct slice *slice)
{
    return pending_await(slice->instance, INT64_MAX, slice->error);
}

static double time_left_ns(const struct slice *slice, int64_t now_ns)
{
    const struct pending *pending = &slice->instance->pending;
    double end_ns =
        pending->pieces ? (double)(pending->since_ns - slice->began_ns) + pending->expected_ns : 0;
    double spent_ns = (double)(now_ns - slice->began_ns);
    return (double)slice->budget_ns - (end_ns > spent_ns ? end_ns : spent_ns);
}

static bool check_temporaries(struct slice *slice, const struct plan_launch *launch)
{
    list_each (argument, &launch->arguments)
        if (argument->space == SPACE_ARENA &&
            !check_tensor_limit(slice->instance, argument->bytes, slice->error))
            return fail_in(slice->error, "node '%.200s'", launch->label);
    return true;
}

static enum step begin_block(struct slice *slice, const struct plan_instruction *block)
{
    struct instance *instance = slice->instance;
    int first = block->does.first, end = first + block->does.count;
    for (int i = first; block->value > instance->limits.tensor_bytes && i < end; i++)
        if (!check_temporaries(slice, &slice->plan->launches.items[i]))
            return STEP_FAILED;
    if (!slab_has(&instance->workspace->slabs[SLAB_ARENA],
                  block->value + heap_end(&slice->course->cells, slice->course->next)))
        return STEP_LACKS_MEMORY;
    for (int i = first; i < end; i++) {
        if (block->sizes.fields.count)
            dispatch_expect(instance->dispatches[i], pace_resize(&instance->pace, i));
        bind_launch(instance, i);
    }
    instance->cursor = (struct cursor){first, 0};
    slice->course->is_in_block = true;
    return zero_counters(instance, slice->queue, block->counter_bytes, slice->error) ? STEP_MORE
                                                                                     : STEP_FAILED;
}

// A block that does not fit in the rest of this slice starts the next.
static bool launch_piece(struct slice *slice, const struct plan_instruction *block)
{
    struct instance *instance = slice->instance;
    struct pace *pace = &instance->pace;
    struct cursor from = instance->cursor, to = {block->does.first + block->does.count, 0};
    int end = to.launch;
    int64_t now_ns = monotonic_ns();
    double expected_ns = pace_estimate_ns(pace, from, to);
    bool is_guess = end > pace->first_unproven;
    if (slice->budget_ns && slice->has_launched &&
        (is_guess || expected_ns > time_left_ns(slice, now_ns)))
        return slice->is_over = true;
    if (!slice->has_launched)
        to = pace_step(pace, from, end, slice->budget_ns);
    pending_add(instance, to, expected_ns, now_ns);
    slice->has_launched = true;
    if (!enqueue_launches(instance, slice->queue, to, slice->error))
        return false;
    instance->cursor = to;
    slice->is_over = slice->course->is_in_block = to.launch < end;
    slice->course->next += !slice->is_over;
    return (!is_guess && !instance->is_profiled) || await_device(slice);
}

static int64_t element_at(const void *elements, enum dtype dtype, int at)
{
    size_t size = dtype_size(dtype);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)elements + (size_t)at * size, size);
    bool is_signed = dtype == DTYPE_I8 || dtype == DTYPE_I16 || dtype == DTYPE_I32;
    uint64_t sign = is_signed ? 1ULL << (8 * size - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

// The registers hold the elements as they were read, so the last is widened first.
static void widen_registers(struct slice *slice, const struct instruction *read)
{
    int64_t *registers = &slice->course->registers[read->first];
    for (int at = read->count - 1; at >= 0; at--) {
        const struct plan_register *bounds = &slice->plan->registers.items[read->first + at];
        registers[at] = min64(
            max64(element_at(registers, read->dtype, at), max64(bounds->least, -LARGEST_READ)),
            min64(bounds->most, LARGEST_READ));
    }
}

// False for an input that is not in the host's memory.
static bool gather_input(const struct port_state *input, char *to, int64_t size)
{
    struct host_plane planes[MAX_PLANES];
    int count = port_planes(input, planes);
    for (int64_t i = 0, done = 0; i < count; i++)
        done +=
            plane_gather(planes[i].plane, region_base(planes[i].region), to + done, size - done);
    return count > 0;
}

static bool fetch(struct slice *slice, const struct instruction *read, bool *must_wait)
{
    const struct instance *instance = slice->instance;
    const struct port_state *input =
        read->variable < slice->plan->inputs.count ? &instance->ports[read->variable] : NULL;
    void *registers = &slice->course->registers[read->first];
    size_t size = (size_t)read->count * dtype_size(read->dtype);
    if (input && gather_input(input, registers, (int64_t)size))
        return true;
    struct place place = input ? port_home(input) : slice->course->variables[read->variable].place;
    *must_wait = true;
    return queue_download(slice->queue,
                          &(struct transfer){place.buffer, place.offset, registers, size},
                          slice->error);
}

// Reads in a row share one wait.
static bool read_registers(struct slice *slice)
{
    const struct plan_instruction *all = slice->plan->instructions.items;
    int first = slice->course->next, end = first;
    bool must_wait = false;
    for (; end < slice->plan->instructions.count && all[end].does.op == OP_READ; end++)
        if (!fetch(slice, &all[end].does, &must_wait))
            return false;
    if (must_wait && !await_device(slice))
        return false;
    for (int at = first; at < end; at++)
        widen_registers(slice, &all[at].does);
    slice->course->next = end;
    return true;
}

static bool repeat(struct slice *slice, const struct plan_instruction *instruction)
{
    int64_t limit = slice->instance->limits.trips;
    slice->course->next = instruction->does.first;
    slice->is_over = slice->budget_ns && time_left_ns(slice, monotonic_ns()) <= 0;
    return !instruction->does.is_limited || ++slice->course->trips <= limit || !limit ||
           fail(slice->error, ERROR_LIMIT_EXCEEDED,
                "node '%.200s' (Loop) has not ended, and the limit [request] loop_trips is %" PRId64
                " for a run",
                instruction->text, limit);
}

static bool outputs_fit(const struct instance *instance)
{
    for (int i = instance_plan(instance)->inputs.count; i < instance->port_count; i++) {
        const struct port_state *port = &instance->ports[i];
        if (!port->state && !port->binding.is_unwanted && port->port->bytes > port->binding.room)
            return false;
    }
    return true;
}

static void swap(struct variable_state *a, struct variable_state *b)
{
    struct variable_state first = *a;
    *a = (struct variable_state){b->place, b->room, a->is_needed};
    *b = (struct variable_state){first.place, first.room, b->is_needed};
}

// Those that go on at the next.
static enum step follow_plain(struct slice *slice, const struct plan_instruction *instruction)
{
    struct course *course = slice->course;
    const struct instruction *does = &instruction->does;
    switch (does->op) {
    case OP_OUTPUTS:
        return outputs_fit(slice->instance) ? STEP_MORE : STEP_LACKS_ROOM;
    case OP_PLACE:
        return variables_place(slice->instance, slice->queue, instruction, slice->error);
    case OP_DRAW:
        course->registers[does->first] =
            (course->draws++ + (does->is_seeded ? 0 : slice->instance->workspace->entropy)) &
            INT32_MAX;
        return STEP_MORE;
    case OP_SWAP:
        swap(&course->variables[does->variable], &course->variables[does->first]);
        return STEP_MORE;
    case OP_FAIL:
        // The graph was sound when it was loaded, so the fault is the run's.
        fail(slice->error,
             does->first == ERROR_INVALID_GRAPH ? ERROR_BAD_REQUEST : (enum error_code)does->first,
             "%s", instruction->text);
        return STEP_FAILED;
    default:
        return STEP_MORE;
    }
}

static enum step follow(struct slice *slice)
{
    struct course *course = slice->course;
    struct plan_instruction *instruction = &slice->plan->instructions.items[course->next];
    if (!course->is_in_block &&
        !plan_follow_sizes(slice->plan, &instruction->sizes, course->shapes, course->registers))
        return STEP_LACKS_PLAN;
    enum step step = STEP_MORE;
    switch (instruction->does.op) {
    case OP_LAUNCH:
        step = course->is_in_block ? STEP_MORE : begin_block(slice, instruction);
        return step != STEP_MORE || launch_piece(slice, instruction) ? step : STEP_FAILED;
    case OP_READ:
        return read_registers(slice) ? STEP_MORE : STEP_FAILED;
    case OP_REPEAT:
        return repeat(slice, instruction) ? STEP_MORE : STEP_FAILED;
    case OP_SKIP:
        course->next = instruction->value > 0 ? course->next + 1 : instruction->does.first;
        return STEP_MORE;
    default:
        step = follow_plain(slice, instruction);
        course->next += step == STEP_MORE;
        return step;
    }
}

enum step course_enqueue(struct instance *instance, int64_t budget_ns, struct error *error)
{
    struct slice slice = {
        instance, &instance->course, &instance->executable.plan, instance->pending.queue,
        error,    budget_ns,         .began_ns = monotonic_ns()};
    if (instance->has_started)
        instance->workspace->is_stale = false; // the launch will be finished
    enum step step =
        instance->has_started || start_run(instance, slice.queue, error) ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE && !slice.is_over)
        step = slice.course->next < slice.plan->instructions.count ? follow(&slice) : STEP_DONE;
    if (step == STEP_DONE) {
        variables_route_outputs(instance);
        step = deliver_outputs(instance, slice.queue, error) ? step : STEP_FAILED;
    }
    return step;
}

void course_end_step(struct instance *instance, enum step step)
{
    struct workspace *workspace = instance->workspace;
    workspace->is_stale =
        instance->course.is_in_block && (step == STEP_FAILED || instance->cursor.group > 0);
    workspace_suffices(workspace);
    if (step == STEP_DONE)
        workspace->draws = instance->course.draws;
}

void instance_list_registers(const struct instance *instance,
                             void (*visit)(void *context, int64_t key, int64_t value),
                             void *context)
{
    const struct plan *plan = instance_plan(instance);
    const struct course *course = &instance->course;
    for (int i = 0; i < plan->registers.count; i++) {
        const struct plan_register *held = &plan->registers.items[i];
        if (held->first <= course->next && course->next < held->end)
            visit(context, held->key, course->registers[i]);
    }
}
