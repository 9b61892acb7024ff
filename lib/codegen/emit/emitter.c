// Lines, scopes, variables and indices.
#include "codegen/emit/emitter.h"

#include "codegen/emit/open_sizes.h"

#include <inttypes.h>

enum { DIVISION_COST = 3, OPEN_DIVISION_COST = 6 };

struct emitter emitter_for(struct writer *writer, int width)
{
    return (struct emitter){.writer = writer,
                            .indices = &writer->indices,
                            .text = {.arena = writer->arena},
                            .width = width,
                            .lane = index_lane(&writer->indices, "lane", width),
                            .depth = 1};
}

// Each operation rounds by itself. Fused with a later subtraction, a product would not cancel
// against its own rounded value, and a softmax of huge scores would give NaN.
void emitter_finish(const struct emitter *emitter, const char *signature, ...)
{
    struct text *functions = &emitter->writer->sections.functions;
    va_list args;
    va_start(args, signature);
    text_append(functions, "INLINE ");
    text_vprintf(functions, signature, args);
    text_printf(functions, "\n{\n#pragma OPENCL FP_CONTRACT OFF\n%s}\n\n",
                text_string(&emitter->text));
    va_end(args);
}

const char *emit_format(struct emitter *emitter, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(emitter->writer->arena, format, args);
    va_end(args);
    return text;
}

static void add_cost(struct emitter *emitter, int cost)
{
    emitter->cost += emitter->in_lane_loop ? cost * emitter->width : cost;
}

__attribute__((format(printf, 3, 0))) static void
append_line(struct emitter *emitter, const char *end, const char *format, va_list args)
{
    text_printf(&emitter->text, "%*s", 4 * emitter->depth, "");
    text_vprintf(&emitter->text, format, args);
    text_append(&emitter->text, end);
    add_cost(emitter, 1);
}

void emit_line(struct emitter *emitter, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append_line(emitter, "\n", format, args);
    va_end(args);
}

void emit_open(struct emitter *emitter, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append_line(emitter, " {\n", format, args);
    va_end(args);
    emitter->depth++;
}

void emit_close(struct emitter *emitter)
{
    emitter->depth--;
    while (emitter->bindings.count &&
           emitter->bindings.items[emitter->bindings.count - 1].depth > emitter->depth)
        emitter->bindings.count--;
    text_printf(&emitter->text, "%*s}\n", 4 * emitter->depth, "");
}

// A GPU keeps an array in registers only if the loop is unrolled.
void emit_open_lane_loop(struct emitter *emitter)
{
    bool rolled = emitter->writer->target->kind == TARGET_CPU && emitter->width > 4;
    emit_line(emitter, "#pragma unroll%s", rolled ? " 1" : "");
    emitter->in_lane_loop = true;
    emit_open(emitter, "for (int lane = 0; lane < %d; lane++)", emitter->width);
}

void emit_close_lane_loop(struct emitter *emitter)
{
    emit_close(emitter);
    emitter->in_lane_loop = false;
}

const char *emit_name(struct emitter *emitter, const char *prefix)
{
    return emit_format(emitter, "%s%d", prefix, emitter->names++);
}

int expression_width(const struct emitter *emitter, bool is_vector)
{
    return is_vector ? emitter->width : 1;
}

const char *expression_type(struct emitter *emitter, enum dtype dtype, bool is_vector)
{
    return vector_type(emitter->writer, register_type(dtype), expression_width(emitter, is_vector));
}

struct expression emit_variable(struct emitter *emitter, enum dtype dtype, bool is_vector,
                                const char *value)
{
    const char *name = emit_name(emitter, "v");
    emit_line(emitter, "%s %s = %s;", expression_type(emitter, dtype, is_vector), name, value);
    return (struct expression){name, is_vector};
}

const char *expression_as(struct emitter *emitter, struct expression value, enum dtype dtype,
                          bool is_vector)
{
    if (value.is_vector || !is_vector)
        return value.text;
    return emit_format(emitter, "((%s)%s)", expression_type(emitter, dtype, true), value.text);
}

struct expression emit_lane_by_lane(struct emitter *emitter, emit_function *emit,
                                    const struct node *node, const struct position *position)
{
    const char *lanes = emit_name(emitter, "lanes");
    emit_line(emitter, "%s %s[%d];", register_type(node->dtype), lanes, emitter->width);
    emit_open_lane_loop(emitter);
    emit_line(emitter, "%s[lane] = %s;", lanes, emit(emitter, node, position).text);
    emit_close_lane_loop(emitter);
    return emit_variable(emitter, node->dtype, true,
                         emit_format(emitter, "vload%d(0, %s)", emitter->width, lanes));
}

const struct binding *find_binding(const struct emitter *emitter, const void *subject,
                                   const struct position *position, int rank)
{
    for (int i = emitter->bindings.count - 1; i >= 0; i--) {
        const struct binding *binding = &emitter->bindings.items[i];
        if (binding->subject == subject && position_equal(&binding->position, position, rank) &&
            !(binding->value.is_vector && emitter->in_lane_loop))
            return binding;
    }
    return NULL;
}

void add_binding(struct emitter *emitter, const void *subject, const struct position *position,
                 struct expression value)
{
    list_push(emitter->writer->arena, &emitter->bindings,
              (struct binding){subject, *position, value, emitter->depth});
}

bool index_is_vector(const struct emitter *emitter, const struct index *index)
{
    return index->has_lane && !emitter->in_lane_loop;
}

static const char *division_text(struct emitter *emitter, const struct atom *atom)
{
    const char *dividend = index_text(emitter, atom->dividend);
    if (atom->kind == ATOM_QUOTIENT)
        return quotient_source(emitter->writer, dividend, atom->divisor, atom->dividend->max);
    return remainder_source(emitter->writer, dividend, atom->divisor, atom->dividend->max);
}

// Unsigned division by a constant needs no correction for a sign.
static const char *atom_text(struct emitter *emitter, const struct atom *atom)
{
    static const struct position nowhere;
    if (atom->kind == ATOM_VARIABLE || atom->kind == ATOM_LANE)
        return atom->name;
    const struct binding *known = find_binding(emitter, atom, &nowhere, 0);
    if (known)
        return known->value.text;
    const char *value = division_text(emitter, atom), *name = emit_name(emitter, "k");
    emit_line(emitter, "int %s = %s;", name, value);
    int cost = atom->divisor.open ? OPEN_DIVISION_COST : DIVISION_COST;
    add_cost(emitter, atom->has_lane || atom->tags & emitter->loop_tags ? cost - 1 : -1);
    add_binding(emitter, atom, &nowhere, (struct expression){name, false});
    return name;
}

const char *index_text(struct emitter *emitter, const struct index *index)
{
    struct text text = {.arena = emitter->writer->arena};
    if (index->constant.open)
        text_append(&text, size_source(emitter->writer, index->constant));
    else if (index->constant.literal || !index->term_count)
        text_printf(&text, "%" PRId64, index->constant.literal);
    for (int i = 0; i < index->term_count; i++) {
        struct size factor = index->terms[i].factor;
        const char *atom = atom_text(emitter, index->terms[i].atom);
        text_printf(&text, "%s%s", factor.literal < 0 ? " - " : text.length ? " + " : "", atom);
        factor = factor.literal < 0 ? SIZE(-factor.literal) : factor;
        if (!size_is(factor, 1))
            text_printf(&text, " * %s", size_source(emitter->writer, factor));
    }
    return text_string(&text);
}

// Adreno multiplies 24 bits in one instruction, and 32 in two or three.
static const char *term_in_bytes(struct emitter *emitter, const struct term *term, int64_t size)
{
    const char *atom = atom_text(emitter, term->atom);
    if (term->factor.open)
        return emit_format(emitter, "(uint)%s * (%s * %" PRId64 "u)", atom,
                           size_source(emitter->writer, term->factor), size);
    uint32_t factor = (uint32_t)(term->factor.literal * size);
    bool is_short = emitter->writer->target->kind == TARGET_ADRENO && factor & (factor - 1) &&
                    factor < 1 << 24 && size_least(term->atom->min) >= 0 &&
                    size_most(term->atom->max) < 1 << 24;
    return emit_format(emitter, is_short ? "mul24((uint)%s, %uu)" : "(uint)%s * %uu", atom, factor);
}

// The channels come first and the columns last, so that a tile's accesses share most of the sum.
const char *index_in_bytes(struct emitter *emitter, const struct index *index, int64_t size)
{
    struct text text = {.arena = emitter->writer->arena};
    for (int i = 0; i < index->term_count; i++) {
        const struct term *term = &index->terms[(i ? i : index->term_count) - 1];
        text_printf(&text, "%s%s", i ? " + " : "", term_in_bytes(emitter, term, size));
    }
    if (!size_is(index->constant, 0))
        text_printf(&text, " + %s * %" PRId64 "u", size_source(emitter->writer, index->constant),
                    size);
    return text_string(&text);
}

const struct index *emit_index(struct emitter *emitter, const char *value, struct size extent,
                               unsigned tags)
{
    const char *name = emit_name(emitter, "k");
    if (!size_is(extent, 1))
        emit_line(emitter, "int %s = %s;", name, value);
    return index_variable(emitter->indices, name, extent, tags);
}

const struct index *emit_lanes(struct emitter *emitter, const char *step, struct size extent,
                               unsigned tags)
{
    int width = emitter->width;
    struct size steps, last = size_sub(extent, width);
    if (size_divides(width, extent, &steps))
        return index_add(emitter->indices, emitter->lane, width,
                         index_variable(emitter->indices, step, steps, tags));
    const char *first =
        emit_format(emitter, "min(%s * %d, %s)", step, width, size_source(emitter->writer, last));
    return index_add(emitter->indices, emitter->lane, 1,
                     emit_index(emitter, first, size_add(last, 1), tags));
}

void finish_wide_and_narrow(const struct emitter *wide, const struct emitter *narrow,
                            const char *step, struct size extent, struct size steps)
{
    struct writer *writer = wide->writer;
    emitter_finish(wide, "void OWN(compute_wide)(PARAMS, int row, int %s)", step);
    emitter_finish(narrow, "void OWN(compute_narrow)(PARAMS, int row, int %s)", step);
    struct emitter both = emitter_for(writer, 1);
    emit_open(&both, "if (%s >= %d)", size_source(writer, extent), wide->width);
    emit_line(&both, "compute_wide(ARGS, row, step);");
    emit_line(&both, "return;");
    emit_close(&both);
    emit_line(&both, "#pragma unroll 1");
    emit_open(&both, "for (int i = 0; i < %s; i++)", size_source(writer, steps));
    emit_line(&both, "compute_narrow(ARGS, row, step + i);");
    emit_close(&both);
    emitter_finish(&both, "void OWN(compute)(PARAMS, int row, int step)");
}
