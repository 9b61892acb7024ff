#include "codegen/emit/row_passes.h"

#include "base/util.h"
#include "codegen/emit/dialect.h"
#include "codegen/emit/members.h"
#include "codegen/emit/open_sizes.h"
#include "graph/scalar.h"

#include <inttypes.h>

extern const char skeleton_warp_shuffle[];

enum { STEP_TAG = 1 };

// Long sums are taken in blocks, so that rounding grows with the root of their length.
enum { BLOCK_STEPS = 256 };
// What an item may keep between passes: a part of a CPU's cache, or of a GPU's registers.
enum { CPU_KEPT_VALUES = 16384, GPU_KEPT_VALUES = 64, GPU_UNROLLED_STEPS = 8 };
// A Mali has 64 registers for all that an item holds, and an Adreno runs few waves with more.
enum { NARROW_KEPT_VALUES = 32, NARROW_UNROLLED_VALUES = 16 };
// How many items' values one round through local memory combines.
enum { EXCHANGE_FAN = 16 };

struct state {
    int level;      // the number of passes that must come before it
    int first_pass; // that computes it, or -1
    bool is_kept, is_needed;
    const char *total, *partial; // a reduction's accumulators
};

struct slot {
    struct emitter *emitter;
    const struct row_schedule *schedule;
    const struct member *members;
    int count, passes;
    struct state *states;
    struct size steps; // of an item in a pass
    int64_t most_steps;
    bool keeps;
    struct frame row; // at the start of the rows, where the members that are rows have values
};

static bool is_reduce(const struct slot *slot, int number)
{
    return slot->members[number].node->primitive == PRIM_REDUCE;
}

static bool reduces_in(const struct slot *slot, int number, int pass)
{
    return is_reduce(slot, number) && slot->states[number].level == pass + 1;
}

static bool stores_in(const struct slot *slot, int number, int pass)
{
    return !slot->members[number].is_row && slot->states[number].level == pass &&
           member_is_stored(slot->emitter->writer, number);
}

static void find_levels(struct slot *slot)
{
    for (int number = 0; number < slot->count; number++) {
        struct state *state = &slot->states[number];
        for (int i = 0; i < MAX_MEMBER_INPUTS; i++) {
            int input = slot->members[number].inputs[i];
            if (input != NO_MEMBER && slot->states[input].level > state->level)
                state->level = slot->states[input].level;
        }
        state->level += is_reduce(slot, number);
        int passes = state->level + stores_in(slot, number, state->level);
        slot->passes = passes > slot->passes ? passes : slot->passes;
    }
}

static bool comes_from_earlier_pass(const struct slot *slot, int number, int pass)
{
    int first = slot->states[number].first_pass;
    return slot->keeps && first >= 0 && first < pass &&
           slot->members[number].node->primitive == PRIM_POINTWISE;
}

static void mark_needed(struct slot *slot, int pass)
{
    for (int number = 0; number < slot->count; number++)
        slot->states[number].is_needed = stores_in(slot, number, pass);
    for (int number = slot->count - 1; number >= 0; number--) {
        struct state *state = &slot->states[number];
        if (!state->is_needed && !reduces_in(slot, number, pass))
            continue;
        if (state->is_needed && comes_from_earlier_pass(slot, number, pass)) {
            state->is_kept = true;
            continue;
        }
        if (state->first_pass < 0)
            state->first_pass = pass;
        for (int i = 0; i < MAX_MEMBER_INPUTS; i++) {
            int input = slot->members[number].inputs[i];
            if (input != NO_MEMBER && !slot->members[input].is_row)
                slot->states[input].is_needed = true;
        }
    }
}

// Returns how many members a later pass takes from an earlier one.
static int find_kept(struct slot *slot)
{
    for (int number = 0; number < slot->count; number++) {
        slot->states[number].first_pass = -1;
        slot->states[number].is_kept = false;
    }
    for (int pass = 0; pass < slot->passes; pass++)
        mark_needed(slot, pass);
    int kept = 0;
    for (int number = 0; number < slot->count; number++)
        kept += slot->states[number].is_kept;
    return kept;
}

static bool on_cpu(const struct slot *slot)
{
    return slot->emitter->writer->target->kind == TARGET_CPU;
}

int most_unrolled_steps(const struct target *target, int width)
{
    return has_narrow_integers(target) ? NARROW_UNROLLED_VALUES / width : GPU_UNROLLED_STEPS;
}

static bool is_unrolled(const struct slot *slot)
{
    return !on_cpu(slot) && !slot->steps.open &&
           slot->most_steps <=
               most_unrolled_steps(slot->emitter->writer->target, slot->schedule->width);
}

static void declare_kept(struct slot *slot)
{
    slot->keeps = on_cpu(slot) || is_unrolled(slot);
    int64_t values = find_kept(slot) * slot->most_steps * slot->schedule->width;
    int room =
        has_narrow_integers(slot->emitter->writer->target) ? NARROW_KEPT_VALUES : GPU_KEPT_VALUES;
    if (values > (on_cpu(slot) ? CPU_KEPT_VALUES : room)) {
        slot->keeps = false;
        find_kept(slot);
    }
    for (int number = 0; number < slot->count; number++)
        if (slot->states[number].is_kept)
            emit_line(slot->emitter, "%s kept%d[%" PRId64 "];",
                      expression_type(slot->emitter, slot->members[number].node->dtype, true),
                      number, slot->most_steps);
}

static const char *identity_of(const struct slot *slot, const struct node *node)
{
    return literal_text(slot->emitter->writer->arena, node->dtype,
                        scalar_identity(node->reduce.op, node->dtype));
}

static const char *combined(const struct slot *slot, const struct node *node, int width,
                            const char *a, const char *b)
{
    const char *operands[] = {a, b};
    return operation_text(slot->emitter->writer, node->reduce.op, node->dtype, width, operands);
}

// Lanes that the last vector shares with the one before it must not count twice.
static const char *without_overlap(const struct slot *slot, const struct node *node,
                                   const char *value)
{
    struct emitter *emitter = slot->emitter;
    int width = emitter->width;
    if (slot->schedule->lanes_are_rows || size_divides(width, slot->schedule->length, NULL) ||
        node->reduce.op == SCALAR_MIN || node->reduce.op == SCALAR_MAX)
        return value;
    const char *type = expression_type(emitter, node->dtype, true);
    struct text text = {.arena = emitter->writer->arena};
    text_printf(&text, "(%s)(0", type);
    for (int lane = 1; lane < width; lane++)
        text_printf(&text, ", %d", lane);
    text_printf(&text, ") < (%s)(step * %d - %s) ? (%s)%s : %s", register_type(node->dtype), width,
                size_source(emitter->writer, size_sub(slot->schedule->length, width)), type,
                identity_of(slot, node), value);
    return emit_variable(emitter, node->dtype, true, text_string(&text)).text;
}

static void accumulate(const struct slot *slot, const struct frame *frame, int number)
{
    struct emitter *emitter = slot->emitter;
    const struct node *node = slot->members[number].node;
    const char *partial = slot->states[number].partial;
    const char *value = expression_as(emitter, member_input(emitter, frame, number, 0), node->dtype,
                                      emitter->width > 1);
    value = without_overlap(slot, node, value);
    emit_line(emitter, "%s = %s;", partial, combined(slot, node, emitter->width, partial, value));
}

static void emit_guarded_store(const struct slot *slot, const struct frame *frame, int number)
{
    bool is_shared = slot->schedule->shares > 1;
    if (is_shared)
        emit_open(slot->emitter, "if (is_live%s)",
                  slot->members[number].is_row ? " && share == 0" : "");
    emit_member_store(slot->emitter, frame, number);
    if (is_shared)
        emit_close(slot->emitter);
}

static void emit_in_pass(const struct slot *slot, struct frame *frame, int number, int pass)
{
    struct emitter *emitter = slot->emitter;
    const struct state *state = &slot->states[number];
    if (state->is_kept && state->first_pass < pass) {
        frame->values[number] =
            (struct expression){emit_format(emitter, "kept%d[step]", number), emitter->width > 1};
        return;
    }
    emit_member(emitter, frame, number);
    if (state->is_kept)
        emit_line(emitter, "kept%d[step] = %s;", number, frame->values[number].text);
}

static void emit_step(struct slot *slot, int pass)
{
    struct emitter *emitter = slot->emitter;
    const struct row_schedule *schedule = slot->schedule;
    const struct kernel *kernel = emitter->writer->kernel;
    const char *vector = schedule->shares > 1 ? "place" : "step";
    const struct index *along =
        schedule->lanes_are_rows
            ? index_variable(emitter->indices, vector, schedule->length, STEP_TAG)
            : emit_lanes(emitter, vector, schedule->length, STEP_TAG);
    struct position position = slot->row.space;
    position_unflatten(emitter->indices, along, &kernel->space, &kernel->order, kernel->reduced,
                       &position);
    struct frame frame = frame_at(emitter, &position);
    mark_needed(slot, pass);
    for (int number = 0; number < slot->count; number++) {
        frame.values[number] = slot->row.values[number];
        if (slot->states[number].is_needed)
            emit_in_pass(slot, &frame, number, pass);
        if (reduces_in(slot, number, pass))
            accumulate(slot, &frame, number);
    }
    for (int number = 0; number < slot->count; number++)
        if (stores_in(slot, number, pass))
            emit_guarded_store(slot, &frame, number);
}

// A chain's worker is alone on its compute unit, so only its own loads can hide each other.
static const char *unrolling(const struct slot *slot)
{
    if (is_unrolled(slot) || on_cpu(slot))
        return on_cpu(slot) ? " 1" : "";
    return slot->emitter->writer->target->chains && slot->schedule->lanes_are_rows ? " 16" : " 4";
}

static void emit_steps(struct slot *slot, int pass, const char *first, const char *end)
{
    struct emitter *emitter = slot->emitter;
    const struct row_schedule *schedule = slot->schedule;
    emit_line(emitter, "#pragma unroll%s", unrolling(slot));
    emit_open(emitter, "for (int step = %s; step < %s; step++)", first, end);
    if (schedule->shares > 1)
        emit_line(emitter, "int place = step * %d + share;", schedule->shares);
    if (!size_divides(schedule->shares, schedule->vectors, NULL))
        emit_line(emitter, "if (place >= %s) continue;",
                  size_source(emitter->writer, schedule->vectors));
    emit_step(slot, pass);
    emit_close(emitter);
}

// Mesa heeds no pragma, so the steps are written out.
static void emit_each_step(struct slot *slot, int pass)
{
    struct emitter *emitter = slot->emitter;
    const struct row_schedule *schedule = slot->schedule;
    int cost = emitter->cost;
    for (int step = 0; step < slot->most_steps; step++) {
        emitter->cost = cost;
        emit_open(emitter, "if (%d + %s < %s)", step * schedule->shares,
                  size_at_most((step + 1) * schedule->shares, schedule->vectors) ? "0" : "share",
                  size_source(emitter->writer, schedule->vectors));
        emit_line(emitter, "const int step = %d, place = step * %d + %s;", step, schedule->shares,
                  schedule->shares > 1 ? "share" : "0");
        emit_step(slot, pass);
        emit_close(emitter);
    }
}

static void start_accumulators(struct slot *slot, int pass, bool are_totals)
{
    for (int number = 0; number < slot->count; number++) {
        const struct node *node = slot->members[number].node;
        struct state *state = &slot->states[number];
        if (!reduces_in(slot, number, pass))
            continue;
        state->partial =
            emit_variable(slot->emitter, node->dtype, true, identity_of(slot, node)).text;
        if (are_totals)
            state->total = state->partial;
    }
}

static void emit_loops(struct slot *slot, int pass)
{
    struct emitter *emitter = slot->emitter;
    const char *steps = size_source(emitter->writer, slot->steps);
    start_accumulators(slot, pass, true);
    const struct target *target = emitter->writer->target;
    bool is_mesa = target_driver(target)->is_mesa;
    if (is_mesa && is_unrolled(slot)) {
        emit_each_step(slot, pass);
        return;
    }
    if (slot->most_steps <= BLOCK_STEPS) {
        emit_steps(slot, pass, is_mesa && slot->passes > 1 ? unseen_zero(target) : "0", steps);
        return;
    }
    int64_t block = BLOCK_STEPS;
    while (block * block < slot->most_steps)
        block *= 2;
    emit_line(emitter, "#pragma unroll 1");
    emit_open(emitter, "for (uint block = 0; block < %s; block += %" PRId64 ")", steps, block);
    start_accumulators(slot, pass, false);
    emit_line(emitter, "int end = min(block + %" PRId64 ", (uint)%s);", block, steps);
    emit_steps(slot, pass, "block", "end");
    for (int number = 0; number < slot->count; number++) {
        const struct state *state = &slot->states[number];
        if (reduces_in(slot, number, pass))
            emit_line(emitter, "%s = %s;", state->total,
                      combined(slot, slot->members[number].node, emitter->width, state->total,
                               state->partial));
    }
    emit_close(emitter);
}

static struct expression fold_lanes(const struct slot *slot, const struct node *node,
                                    const char *total)
{
    struct emitter *emitter = slot->emitter;
    if (slot->schedule->lanes_are_rows)
        return (struct expression){total, emitter->width > 1};
    for (int width = emitter->width / 2; width >= 1; width /= 2) {
        const char *halves = combined(slot, node, width, emit_format(emitter, "%s.lo", total),
                                      emit_format(emitter, "%s.hi", total));
        total = emit_name(emitter, "v");
        emit_line(emitter, "%s %s = %s;",
                  vector_type(emitter->writer, register_type(node->dtype), width), total, halves);
    }
    return (struct expression){total, false};
}

// Returns how many items have combined their values.
static int exchange_in_warp(const struct slot *slot, const struct node *node, const char *total)
{
    struct emitter *emitter = slot->emitter;
    if (!slot->schedule->shuffles || !dtype_is_float(node->dtype) || node->dtype == DTYPE_F64)
        return 1;
    sections_declare(&emitter->writer->sections, "warp_shuffle", skeleton_warp_shuffle);
    int done = 1;
    for (; done < WARP_SIZE && done < slot->schedule->shares; done *= 2) {
        const char *call = emit_format(emitter, "warp_shuffle(%s, %d)", total, done);
        const char *other = emit_variable(emitter, node->dtype, false, call).text;
        emit_line(emitter, "%s = %s;", total, combined(slot, node, 1, total, other));
    }
    return done;
}

// Every item combines the same values in the same order, so all end with the same result.
static void exchange(const struct slot *slot, const struct node *node, struct expression total)
{
    struct emitter *emitter = slot->emitter;
    const char *cells = emit_format(emitter, "((local %s *)exchange)",
                                    expression_type(emitter, node->dtype, total.is_vector));
    for (int done = exchange_in_warp(slot, node, total.text), fan; done < slot->schedule->shares;
         done *= fan) {
        int left = slot->schedule->shares / done, stride = done * slot->schedule->share_stride;
        fan = left > 2 * EXCHANGE_FAN ? EXCHANGE_FAN : left;
        emit_line(emitter, "barrier(CLK_LOCAL_MEM_FENCE);");
        emit_line(emitter, "%s[item] = %s;", cells, total.text);
        emit_line(emitter, "barrier(CLK_LOCAL_MEM_FENCE);");
        emit_line(emitter, "%s = %s;", total.text, identity_of(slot, node));
        emit_line(emitter, "#pragma unroll");
        emit_open(emitter, "for (int other = 0; other < %d; other++)", fan);
        const char *cell = emit_format(emitter, "%s[(item & ~%d) + other * %d]", cells,
                                       (fan - 1) * stride, stride);
        const char *value = emit_variable(emitter, node->dtype, total.is_vector, cell).text;
        emit_line(
            emitter, "%s = %s;", total.text,
            combined(slot, node, expression_width(emitter, total.is_vector), total.text, value));
        emit_close(emitter);
    }
}

static void finish_rows(struct slot *slot, int pass)
{
    for (int number = 0; number < slot->count; number++) {
        const struct member *member = &slot->members[number];
        if (!member->is_row || slot->states[number].level != pass + 1)
            continue;
        if (is_reduce(slot, number)) {
            slot->row.values[number] = fold_lanes(slot, member->node, slot->states[number].total);
            exchange(slot, member->node, slot->row.values[number]);
        } else {
            emit_member(slot->emitter, &slot->row, number);
        }
        if (member_is_stored(slot->emitter->writer, number))
            emit_guarded_store(slot, &slot->row, number);
    }
}

static struct frame start_of_rows(struct emitter *emitter, const struct row_schedule *schedule)
{
    const struct kernel *kernel = emitter->writer->kernel;
    const struct index *row = schedule->lanes_are_rows
                                  ? emit_lanes(emitter, "slot", schedule->rows, 0)
                                  : index_variable(emitter->indices, "slot", schedule->rows, 0);
    struct position position = {{0}};
    position_unflatten(emitter->indices, row, &kernel->space, &kernel->order, ~kernel->reduced,
                       &position);
    position_unflatten(emitter->indices, index_constant(emitter->indices, 0), &kernel->space,
                       &kernel->order, kernel->reduced, &position);
    return frame_at(emitter, &position);
}

struct emitter emit_slot(struct writer *writer, const struct row_schedule *schedule)
{
    const struct kernel *kernel = writer->kernel;
    struct emitter emitter = emitter_for(writer, schedule->width);
    emitter.loop_tags = STEP_TAG;
    struct slot slot = {
        .emitter = &emitter,
        .schedule = schedule,
        .members = kernel->members.items,
        .count = kernel->members.count,
        .states = arena_new(writer->arena, struct state, (size_t)kernel->members.count),
        .steps = size_ceil_div(schedule->vectors, schedule->shares),
        .row = start_of_rows(&emitter, schedule),
    };
    slot.most_steps = min64(size_most(slot.steps), INT32_MAX);
    find_levels(&slot);
    declare_kept(&slot);
    for (int pass = 0; pass < slot.passes; pass++) {
        emit_loops(&slot, pass);
        finish_rows(&slot, pass);
    }
    return emitter;
}
