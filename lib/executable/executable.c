#include "executable/executable.h"

#include "base/util.h"
#include "executable/wire.h"
#include "proto/memfd.h"

#include <stdlib.h>
#include <string.h>

// Helper and executor are one program, unless an upgrade replaced it while the daemon ran.
static const char format[] = "opfuse executable " OPFUSE_VERSION;

static void put_port(FILE *stream, const struct plan_port *port)
{
    wire_put_string(stream, port->name);
    wire_put_int(stream, port->dtype);
    wire_put_int(stream, port->bytes);
    wire_put_int(stream, port->open_axes);
    wire_put_int(stream, port->data_axes);
    wire_put_int(stream, port->is_state);
    wire_put_int(stream, port->partner);
    wire_put_int(stream, port->append_axis);
    wire_put_int(stream, port->shape.rank);
    for (int axis = 0; axis < port->shape.rank; axis++) {
        wire_put_int(stream, port->shape.dims[axis]);
        wire_put_string(stream, port->axis_names[axis]);
    }
}

static void put_ports(FILE *stream, const struct plan_port *ports, int count)
{
    wire_put_int(stream, count);
    for (int i = 0; i < count; i++)
        put_port(stream, &ports[i]);
}

static struct plan_port read_port(struct wire *wire)
{
    struct plan_port port = {.name = wire_string(wire)};
    port.dtype = (enum dtype)wire_int(wire);
    port.bytes = wire_int(wire);
    port.open_axes = (unsigned)wire_int(wire);
    port.data_axes = (unsigned)wire_int(wire);
    port.is_state = wire_int(wire);
    port.partner = (int)wire_int(wire);
    port.append_axis = (int)wire_int(wire);
    port.shape.rank = (int)min64(wire_int(wire), MAX_RANK);
    for (int axis = 0; axis < port.shape.rank; axis++) {
        port.shape.dims[axis] = wire_int(wire);
        const char *name = wire_string(wire);
        port.axis_names[axis] = *name ? name : NULL;
    }
    return port;
}

// A binary is written with the first program that it holds. The others name that program.
static void put_program(FILE *stream, const struct executable *executable, int index)
{
    const struct code *code = executable->codes[index];
    int holder = 0;
    while (executable->codes[holder]->binary != code->binary)
        holder++;
    wire_put_string(stream, code->program.name);
    wire_put_string(stream, code->program.source);
    wire_put_int(stream, code->program.group_size);
    wire_put_int(stream, code->program.bodies);
    wire_put_string(stream, code->entry);
    wire_put_int(stream, holder);
    if (holder == index) {
        wire_put_bytes(stream, &code->binary->digest, sizeof code->binary->digest);
        wire_put_bytes(stream, code->binary->bytes, code->binary->size);
    }
}

static struct code *read_program(struct arena *arena, struct wire *wire, struct code **earlier,
                                 int index)
{
    struct code *code = arena_new(arena, struct code, 1);
    code->program.name = wire_string(wire);
    code->program.source = wire_string(wire);
    code->program.group_size = (int)wire_int(wire);
    code->program.bodies = (int)wire_int(wire);
    code->entry = wire_string(wire);
    int64_t holder = wire_int(wire);
    if (holder < index) {
        code->binary = earlier[holder]->binary;
        return code;
    }
    struct binary *binary = arena_new(arena, struct binary, 1);
    wire_copy(wire, &binary->digest, sizeof binary->digest);
    binary->bytes = wire_bytes(wire, &binary->size);
    code->binary = binary;
    return code;
}

static void put_launch(FILE *stream, const struct plan_launch *launch)
{
    wire_put_int(stream, launch->program);
    wire_put_int(stream, launch->body);
    wire_put_string(stream, launch->name);
    wire_put_int(stream, launch->group_size);
    wire_put_int(stream, launch->level);
    wire_put_int(stream, launch->groups);
    wire_put_string(stream, launch->label);
    wire_put_int(stream, launch->flops);
    wire_put_int(stream, launch->bytes);
    wire_put_list(stream, &launch->arguments);
    wire_put_list(stream, &launch->sizes);
    wire_put_list(stream, &launch->needs);
}

static struct plan_launch read_launch(struct arena *arena, struct wire *wire)
{
    struct plan_launch launch = {.program = (int)wire_int(wire), .problem = -1};
    launch.body = (int)wire_int(wire);
    launch.name = wire_string(wire);
    launch.group_size = (int)wire_int(wire);
    launch.level = (int)wire_int(wire);
    launch.groups = wire_int(wire);
    launch.label = wire_string(wire);
    launch.flops = wire_int(wire);
    launch.bytes = wire_int(wire);
    wire_list(wire, arena, &launch.arguments);
    wire_list(wire, arena, &launch.sizes);
    wire_list(wire, arena, &launch.needs);
    return launch;
}

static void put_sizes(FILE *stream, const struct plan_sizes *sizes)
{
    wire_put_list(stream, &sizes->steps);
    wire_put_list(stream, &sizes->conditions);
    wire_put_list(stream, &sizes->fields);
}

static void read_sizes(struct arena *arena, struct wire *wire, struct plan_sizes *sizes)
{
    wire_list(wire, arena, &sizes->steps);
    wire_list(wire, arena, &sizes->conditions);
    wire_list(wire, arena, &sizes->fields);
    sizes->results = arena_new(arena, int64_t, (size_t)sizes->steps.count);
}

static void put_instructions(FILE *stream, const struct plan *plan)
{
    wire_put_int(stream, plan->instructions.count);
    list_each (instruction, &plan->instructions) {
        wire_put_bytes(stream, &instruction->does, sizeof instruction->does);
        wire_put_int(stream, instruction->value);
        wire_put_int(stream, instruction->counter_bytes);
        wire_put_string(stream, instruction->text);
        put_sizes(stream, &instruction->sizes);
    }
    wire_put_list(stream, &plan->registers);
    wire_put_list(stream, &plan->lifetimes);
    wire_put_int(stream, plan->depends_on_data);
}

static void read_instructions(struct arena *arena, struct wire *wire, struct plan *plan)
{
    for (int64_t left = wire_int(wire); left > 0; left--) {
        struct plan_instruction instruction = {0};
        wire_copy(wire, &instruction.does, sizeof instruction.does);
        instruction.value = wire_int(wire);
        instruction.counter_bytes = wire_int(wire);
        instruction.text = wire_string(wire);
        read_sizes(arena, wire, &instruction.sizes);
        list_push(arena, &plan->instructions, instruction);
    }
    wire_list(wire, arena, &plan->registers);
    wire_list(wire, arena, &plan->lifetimes);
    plan->depends_on_data = wire_int(wire);
}

static void put_plan(FILE *stream, const struct executable *executable)
{
    const struct plan *plan = &executable->plan;
    wire_put_int(stream, plan->kernels);
    wire_put_int(stream, plan->arena_bytes);
    wire_put_int(stream, plan->counter_bytes);
    wire_put_int(stream, plan->weight_bytes);
    wire_put_int(stream, plan->weights.count);
    for (int i = 0; i < plan->weights.count; i++) {
        wire_put_int(stream, plan->weights.items[i]);
        wire_put_bytes(stream, &executable->weights[i], sizeof(struct digest));
    }
    put_ports(stream, plan->inputs.items, plan->inputs.count);
    put_ports(stream, plan->outputs.items, plan->outputs.count);
    wire_put_int(stream, plan->programs.count);
    for (int i = 0; i < plan->programs.count; i++)
        put_program(stream, executable, i);
    wire_put_int(stream, plan->launches.count);
    list_each (launch, &plan->launches)
        put_launch(stream, launch);
    put_sizes(stream, &plan->sizes);
    put_instructions(stream, plan);
}

static void read_plan(struct arena *arena, struct wire *wire, struct executable *executable)
{
    struct plan *plan = &executable->plan;
    plan->kernels = (int)wire_int(wire);
    plan->arena_bytes = wire_int(wire);
    plan->counter_bytes = wire_int(wire);
    plan->weight_bytes = wire_int(wire);
    int weights = (int)wire_int(wire);
    executable->weights = arena_new(arena, struct digest, (size_t)weights);
    for (int i = 0; i < weights; i++) {
        list_push(arena, &plan->weights, wire_int(wire));
        wire_copy(wire, &executable->weights[i], sizeof(struct digest));
    }
    for (int64_t left = wire_int(wire); left > 0; left--)
        list_push(arena, &plan->inputs, read_port(wire));
    for (int64_t left = wire_int(wire); left > 0; left--)
        list_push(arena, &plan->outputs, read_port(wire));
    int programs = (int)wire_int(wire);
    executable->codes = arena_new(arena, struct code *, (size_t)programs);
    for (int i = 0; i < programs; i++) {
        executable->codes[i] = read_program(arena, wire, executable->codes, i);
        list_push(arena, &plan->programs, executable->codes[i]->program);
    }
    for (int64_t left = wire_int(wire); left > 0; left--)
        list_push(arena, &plan->launches, read_launch(arena, wire));
    read_sizes(arena, wire, &plan->sizes);
    read_instructions(arena, wire, plan);
}

static void encode(FILE *stream, const struct executable *executable)
{
    wire_put_string(stream, format);
    wire_put_bytes(stream, &executable->hash, sizeof executable->hash);
    wire_put_bytes(stream, &executable->variant, sizeof executable->variant);
    wire_put_string(stream, executable->tuning);
    wire_put_int(stream, executable->is_outdated);
    wire_put_bytes(stream, &executable->identity, sizeof executable->identity);
    wire_put_string(stream, executable->device_name);
    wire_put_bytes(stream, executable->blueprint.bytes, executable->blueprint.size);
    wire_put_int(stream, executable->spares);
    put_plan(stream, executable);
}

struct binary executable_encode(struct arena *arena, const struct executable *executable)
{
    struct wire_buffer buffer;
    encode(wire_open(&buffer), executable);
    return wire_keep(&buffer, arena);
}

int executable_write(const struct executable *executable, struct error *error)
{
    struct wire_buffer buffer;
    encode(wire_open(&buffer), executable);
    wire_close(&buffer);
    int fd = memfd_from_bytes("opfuse-executable", buffer.bytes, buffer.size, error);
    free(buffer.bytes);
    return fd;
}

static bool decode(struct arena *arena, struct wire wire, struct executable *executable,
                   struct error *error)
{
    *executable = (struct executable){0};
    if (strcmp(wire_string(&wire), format) != 0)
        return fail(error, ERROR_INTERNAL, "another release of opfuse compiled this graph");
    wire_copy(&wire, &executable->hash, sizeof executable->hash);
    wire_copy(&wire, &executable->variant, sizeof executable->variant);
    executable->tuning = wire_string(&wire);
    executable->is_outdated = wire_int(&wire);
    wire_copy(&wire, &executable->identity, sizeof executable->identity);
    executable->device_name = wire_string(&wire);
    executable->blueprint.bytes = wire_bytes(&wire, &executable->blueprint.size);
    executable->spares = (int)wire_int(&wire);
    read_plan(arena, &wire, executable);
    return !wire.failed || fail(error, ERROR_INTERNAL, "a compiled graph is cut short");
}

bool executable_decode(struct arena *arena, const struct binary *bytes,
                       struct executable *executable, struct error *error)
{
    const char *start = bytes->bytes;
    return decode(arena, (struct wire){.at = start, .end = start + bytes->size}, executable, error);
}

bool executable_read(struct arena *arena, int fd, struct executable *executable,
                     struct error *error)
{
    return decode(arena, wire_from_file(arena, fd), executable, error);
}

int64_t staging_bytes(const struct plan *plan)
{
    int64_t bytes = 0;
    list_each (port, &plan->inputs)
        bytes += round_up(port->bytes, TENSOR_ALIGNMENT);
    list_each (port, &plan->outputs)
        bytes += round_up(port->bytes, TENSOR_ALIGNMENT);
    return bytes;
}

bool plan_is_open(const struct plan *plan)
{
    list_each (port, &plan->inputs)
        if (port->open_axes)
            return true;
    return plan->depends_on_data;
}
