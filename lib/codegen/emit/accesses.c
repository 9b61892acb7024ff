#include "codegen/emit/accesses.h"

#include "base/util.h"
#include "codegen/emit/arguments.h"
#include "codegen/emit/dialect.h"

#include <inttypes.h>

extern const char skeleton_half_words[], skeleton_byte_words[];

// A smaller tensor, such as a bias, is read often enough to stay in the cache.
enum { LEAST_PREFETCHED_BYTES = 4096 + 1 };

static const struct index *tensor_offset(struct writer *writer, const struct node *node,
                                         const struct position *position)
{
    const struct value *value = value_of(writer->fusion, node);
    struct position place = *position;
    if (value->whole) {
        int axis = value->whole->concat_axis;
        place.at[axis] = index_offset(&writer->indices, place.at[axis], value->start);
        value = value_of(writer->fusion, value->whole);
    }
    struct strides strides = strides_in_order(&value->node->shape, &value->order);
    return index_dot(&writer->indices, &place, strides.of, node->shape.rank);
}

struct location locate_element(struct writer *writer, const struct node *node,
                               const struct position *position)
{
    struct source_place place = find_source(writer->fusion, &writer->indices, node, position);
    if (!place.tensor)
        return (struct location){0};
    struct tensor *tensor = tensor_of(writer->planning, place.tensor->node);
    const struct index *offset = tensor_offset(writer, place.tensor->node, &place.position);
    if (place.width == 1)
        return (struct location){tensor, tensor->dtype, offset, 1};
    return (struct location){tensor, node->dtype,
                             index_quotient(&writer->indices, offset, place.width), place.width};
}

struct pointer location_pointer(struct writer *writer, const struct location *location,
                                struct argument argument)
{
    // Words are counted from the tensor's start, since its bytes may be reached from anywhere.
    argument.skip = location->width == 1 ? location->offset->constant : SIZE(0);
    struct pointer pointer = argument_pointer(writer, argument);
    if (location->width == 1)
        return pointer;
    return (struct pointer){arena_printf(writer->arena, "((global const %s *)%s)",
                                         memory_type(location->dtype),
                                         argument_start(writer, argument)),
                            SIZE(0)};
}

// The elements at `first + step * lane`.
struct run {
    struct argument argument;
    enum dtype dtype; // in memory
    const char *name;
    const struct index *first;
    struct size step;
    struct size skip; // where the name points, in the tensor
};

// A launch that stores nothing else is left out instead.
static bool may_be_unwanted(const struct writer *writer, const struct tensor *tensor)
{
    const struct graph *graph = writer->planning->graph;
    if (tensor->space != SPACE_OUTPUT || graph->outputs.count == 1 ||
        graph->outputs.items[tensor->port].traits.is_state)
        return false;
    list_each (member, &writer->kernel->members)
        if (value_of(writer->fusion, member->node)->is_stored &&
            tensor_of(writer->planning, member->node) != tensor)
            return true;
    return false;
}

// Its `first` is still that of all lanes.
static struct run run_in(struct emitter *emitter, const struct node *node,
                         const struct position *position, bool is_written)
{
    struct writer *writer = emitter->writer;
    struct location location = locate_element(writer, node, position);
    struct argument argument = {location.tensor, .is_written = is_written};
    argument.may_be_unwanted = is_written && may_be_unwanted(writer, argument.tensor);
    struct pointer pointer = location_pointer(writer, &location, argument);
    return (struct run){
        .argument = argument,
        .dtype = location.dtype,
        .name = pointer.name,
        .first = index_offset(emitter->indices, location.offset, size_sub(0, pointer.skip)),
        .skip = pointer.skip};
}

// NVIDIA's compiler splits an access to a ushort8 or a uchar8 in two, but not one to as many bytes
// of uints. A kernel that changes a tensor in place could not take its bytes as constant.
static bool moves_as_words(const struct emitter *emitter, const struct run *run)
{
    const struct node *root = emitter->writer->kernel->root;
    bool has_bytes = dtype_size(run->dtype) == 1 && root && !root->stage->in_place;
    return emitter->writer->target->ptx_version > 0 && emitter->width == 8 &&
           (run->dtype == DTYPE_F16 || run->dtype == DTYPE_U16 || has_bytes);
}

// What a load of `lvalue` gives. The compiler sees through as_ushort8 and as_uint4, so this and the
// next take the words one by one.
static const char *from_words(struct emitter *emitter, const struct run *run, const char *lvalue)
{
    if (dtype_size(run->dtype) == 1) {
        sections_declare(&emitter->writer->sections, "byte words", skeleton_byte_words);
        return emit_format(emitter, "as_%s8(load_bytes(&%s))", memory_type(run->dtype), lvalue);
    }
    sections_declare(&emitter->writer->sections, "half words", skeleton_half_words);
    return emit_format(emitter, "from_words(%s)", lvalue);
}

// `lanes` is the value in registers, and `bits` the same in its type in memory.
static const char *to_words(struct emitter *emitter, const struct run *run, const char *lanes,
                            const char *bits)
{
    if (dtype_size(run->dtype) == 1) {
        sections_declare(&emitter->writer->sections, "byte words", skeleton_byte_words);
        return emit_format(emitter, "byte_words(%s)", lanes);
    }
    sections_declare(&emitter->writer->sections, "half words", skeleton_half_words);
    return emit_format(emitter, "to_words(%s)", bits);
}

// No buffer passes 4 GiB on these targets, so an offset in bytes needs no wide shift, and no sign.
static bool counts_bytes(const struct emitter *emitter, const struct run *run,
                         const struct index *offset)
{
    return has_narrow_integers(emitter->writer->target) && offset->term_count &&
           (size_least(offset->min) >= 0 || size_is(run->skip, 0));
}

static const char *address_text(struct emitter *emitter, const struct run *run,
                                const struct index *offset)
{
    if (!counts_bytes(emitter, run, offset))
        return emit_format(emitter, "%s + (%s)", run->name, index_text(emitter, offset));
    // Mesa would merge a step in plain bytes with the wide one that found the tensor in its buffer.
    sections_declare(&emitter->writer->sections, "one byte",
                     "typedef struct {\n    uchar bits;\n} OWN(one_byte);\n\n");
    int64_t size = (int64_t)dtype_size(run->dtype);
    return emit_format(emitter, "(global one_byte *)%s + (%s)", run->name,
                       index_in_bytes(emitter, offset, size));
}

static const char *type_of_run(const struct emitter *emitter, const struct run *run)
{
    if (moves_as_words(emitter, run))
        return dtype_size(run->dtype) == 1 ? "uint2" : "uint4";
    return vector_type(emitter->writer, memory_type(run->dtype), emitter->width);
}

// A run of neighbours as an lvalue, or NULL where only vload and vstore can reach it.
static const char *vector_lvalue(struct emitter *emitter, const struct run *run)
{
    struct writer *writer = emitter->writer;
    const char *type = type_of_run(emitter, run);
    if (index_alignment(index_offset(emitter->indices, run->first, run->skip)) % emitter->width !=
        0) {
        if (writer->target->kind != TARGET_CPU)
            return NULL;
        const char *loose = emit_format(emitter, "loose_%s", type);
        sections_declare(&writer->sections, loose,
                         emit_format(emitter, "typedef %s __attribute__((aligned(1))) OWN(%s);\n\n",
                                     type, loose));
        type = loose;
    }
    return emit_format(emitter, "*(global %s%s *)(%s)", run->argument.is_written ? "" : "const ",
                       type, address_text(emitter, run, run->first));
}

static const char *lane_lvalue(struct emitter *emitter, const struct run *run, int lane)
{
    const struct index *offset =
        index_offset(emitter->indices, run->first, size_mul(run->step, lane));
    if (counts_bytes(emitter, run, offset))
        return emit_format(emitter, "*(global %s *)(%s)", memory_type(run->dtype),
                           address_text(emitter, run, offset));
    return emit_format(emitter, "%s[%s]", run->name, index_text(emitter, offset));
}

// Weights stay in the cache, and load_bytes need not wait behind a store.
static const char *loaded_early(struct emitter *emitter, const struct run *run, const char *lvalue)
{
    enum { MOST_BYTES = 32 };
    struct early_loads *early = emitter->early;
    int bytes = emitter->width * (int)dtype_size(run->dtype);
    if (!early || emitter->depth > 1 || run->argument.tensor->space == SPACE_WEIGHTS ||
        dtype_size(run->dtype) == 1 || early->bytes + bytes > MOST_BYTES)
        return lvalue;
    const char *field = emit_format(emitter, "v%d", early->count++);
    early->bytes += bytes;
    if (early->is_loader) {
        text_printf(&early->fields, "    %s %s;\n", type_of_run(emitter, run), field);
        emit_line(emitter, "early->%s = %s;", field, lvalue);
        early->end = emitter->text.length;
    }
    return emit_format(emitter, "early->%s", field);
}

static const char *vector_load_text(struct emitter *emitter, const struct run *run)
{
    const char *whole = size_is(run->step, 1) ? vector_lvalue(emitter, run) : NULL;
    if (whole) {
        whole = loaded_early(emitter, run, whole);
        return moves_as_words(emitter, run) ? from_words(emitter, run, whole) : whole;
    }
    emitter->cost += emitter->width;
    if (size_is(run->step, 1))
        return emit_format(emitter, "vload%d(0, &%s)", emitter->width,
                           lane_lvalue(emitter, run, 0));
    struct text text = {.arena = emitter->writer->arena};
    text_printf(&text, "(%s%d)(", memory_type(run->dtype), emitter->width);
    for (int lane = 0; lane < emitter->width; lane++)
        text_printf(&text, "%s%s", lane ? ", " : "", lane_lvalue(emitter, run, lane));
    text_append(&text, ")");
    return text_string(&text);
}

struct expression emit_load(struct emitter *emitter, const struct node *node,
                            const struct position *position)
{
    struct run run = run_in(emitter, node, position, false);
    const struct index *offset = run.first;
    if (emitter->only_prefetches) {
        if (typical_count(node) * (int64_t)dtype_size(run.dtype) >= LEAST_PREFETCHED_BYTES)
            emit_line(emitter, "PREFETCH((size_t)(%s));", address_text(emitter, &run, offset));
        return emit_variable(emitter, node->dtype, false, "0");
    }
    bool is_vector = index_is_vector(emitter, offset);
    if (is_vector && !index_split_lane(emitter->indices, offset, &run.first, &run.step))
        return emit_lane_by_lane(emitter, emit_load, node, position);
    const char *bits = is_vector ? vector_load_text(emitter, &run) : lane_lvalue(emitter, &run, 0);
    return emit_variable(
        emitter, node->dtype, is_vector,
        loaded_text(emitter->writer, run.dtype, expression_width(emitter, is_vector), bits));
}

static void store_run(struct emitter *emitter, const struct run *run, const char *lanes,
                      const char *bits)
{
    const char *whole = size_is(run->step, 1) ? vector_lvalue(emitter, run) : NULL;
    if (whole) {
        bits = moves_as_words(emitter, run) ? to_words(emitter, run, lanes, bits) : bits;
        emit_line(emitter, "%s = %s;", whole, bits);
        return;
    }
    for (int lane = 0; lane < emitter->width; lane++)
        emit_line(emitter, "%s = %s.s%x;", lane_lvalue(emitter, run, lane), bits, lane);
}

static void store_lane_by_lane(struct emitter *emitter, const struct run *run, const char *bits)
{
    const char *lanes = emit_name(emitter, "lanes");
    emit_line(emitter, "%s %s[%d];", memory_type(run->dtype), lanes, emitter->width);
    emit_line(emitter, "vstore%d(%s, 0, %s);", emitter->width, bits, lanes);
    emit_open_lane_loop(emitter);
    emit_line(emitter, "%s = %s[lane];", lane_lvalue(emitter, run, 0), lanes);
    emit_close_lane_loop(emitter);
}

static void store_value(struct emitter *emitter, const struct node *node, struct run run,
                        struct expression value)
{
    struct writer *writer = emitter->writer;
    struct run linear = run;
    enum dtype dtype = run.dtype;
    if (!index_is_vector(emitter, run.first)) {
        emit_line(emitter, "%s = %s;", lane_lvalue(emitter, &run, 0),
                  stored_text(writer, dtype, 1, value.text));
        return;
    }
    const char *lanes = expression_as(emitter, value, node->dtype, true);
    const char *bits = emit_name(emitter, "v");
    emit_line(emitter, "%s%d %s = %s;", memory_type(dtype), emitter->width, bits,
              stored_text(writer, dtype, emitter->width, lanes));
    if (index_split_lane(emitter->indices, run.first, &linear.first, &linear.step))
        store_run(emitter, &linear, lanes, bits);
    else
        store_lane_by_lane(emitter, &run, bits);
}

void emit_store(struct emitter *emitter, const struct node *node, const struct position *position,
                struct expression value)
{
    struct run run = run_in(emitter, node, position, true);
    if (emitter->only_prefetches) {
        emit_line(emitter, "PREFETCH_TO_WRITE((size_t)(%s));",
                  address_text(emitter, &run, run.first));
        return;
    }
    if (run.argument.may_be_unwanted)
        emit_open(emitter, "if (%s)", run.name);
    store_value(emitter, node, run, value);
    if (run.argument.may_be_unwanted)
        emit_close(emitter);
}
