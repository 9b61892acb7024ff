#include "codegen/emit/members.h"

#include "codegen/emit/accesses.h"
#include "codegen/emit/values.h"

static const struct position *anchor_position(const struct frame *frame,
                                              const struct member *member)
{
    return member->anchor == NO_MEMBER ? &frame->space : &frame->positions[member->anchor];
}

struct frame frame_at(struct emitter *emitter, const struct position *space)
{
    const struct kernel *kernel = emitter->writer->kernel;
    struct arena *arena = emitter->writer->arena;
    size_t count = (size_t)kernel->members.count;
    struct frame frame = {*space, arena_new(arena, struct position, count),
                          arena_new(arena, struct expression, count)};
    for (size_t number = 0; number < count; number++) {
        const struct member *member = &kernel->members.items[number];
        frame.positions[number] =
            member_position(emitter->indices, member, anchor_position(&frame, member));
    }
    return frame;
}

struct expression member_input(struct emitter *emitter, const struct frame *frame, int number,
                               int input)
{
    const struct member *member = &emitter->writer->kernel->members.items[number];
    if (member->inputs[input] != NO_MEMBER)
        return frame->values[member->inputs[input]];
    return emit_value(emitter, member->node->inputs[input], anchor_position(frame, member));
}

void emit_member(struct emitter *emitter, struct frame *frame, int number)
{
    const struct member *member = &emitter->writer->kernel->members.items[number];
    const struct node *node = member->node;
    if (node->primitive == PRIM_POINTWISE) {
        struct expression operands[MAX_MEMBER_INPUTS] = {{0}};
        for (int i = 0; i < node->input_count; i++)
            operands[i] = member_input(emitter, frame, number, i);
        frame->values[number] = emit_pointwise(emitter, node, operands);
    } else if (member->inputs[0] != NO_MEMBER) {
        frame->values[number] = frame->values[member->inputs[0]];
    } else {
        frame->values[number] = emit_from_inputs(emitter, node, &frame->positions[number]);
    }
}

bool member_is_stored(const struct writer *writer, int number)
{
    return value_of(writer->fusion, writer->kernel->members.items[number].node)->is_stored;
}

void emit_member_store(struct emitter *emitter, const struct frame *frame, int number)
{
    emit_store(emitter, emitter->writer->kernel->members.items[number].node,
               &frame->positions[number], frame->values[number]);
}

// Stores come last, so that no load has to wait behind one.
void emit_members(struct emitter *emitter, const struct position *space, struct expression root)
{
    const struct kernel *kernel = emitter->writer->kernel;
    struct frame frame = frame_at(emitter, space);
    frame.values[0] = root;
    for (int number = kernel->root ? 1 : 0; number < kernel->members.count; number++)
        emit_member(emitter, &frame, number);
    for (int number = 0; number < kernel->members.count; number++)
        if (member_is_stored(emitter->writer, number))
            emit_member_store(emitter, &frame, number);
}
