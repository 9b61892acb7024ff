// What families ask of the writer: macros, and the functions through which skeletons reach tensors.
#include "codegen/writer.h"

#include "base/chains.h"
#include "base/util.h"
#include "codegen/emit/accesses.h"
#include "codegen/emit/arguments.h"
#include "codegen/emit/dialect.h"
#include "codegen/emit/members.h"
#include "codegen/emit/open_sizes.h"
#include "codegen/emit/values.h"

#include <inttypes.h>

extern const char skeleton_map[], skeleton_prefetch[];

// Operations for a CPU's work-group: enough to hide its overhead, few enough to interrupt a launch.
enum { LEAST_GROUP_WORK = 1 << 11, MOST_GROUP_WORK = 1 << 16, GROUPS_PER_CORE = 8 };

void(writer_define)(struct writer *writer, const char *name, struct size value)
{
    writer_define_text(writer, name, size_source(writer, value));
}

void writer_define_divisor(struct writer *writer, const char *name, struct size value)
{
    writer_define_divisor_up_to(writer, name, value, SIZE(INT32_MAX));
}

void writer_define_divisor_up_to(struct writer *writer, const char *name, struct size value,
                                 struct size most)
{
    writer_define(writer, name, value);
    writer_define_text(
        writer, arena_printf(writer->arena, "%s_INTO(x)", name),
        arena_printf(writer->arena, "(%s)", quotient_source(writer, "x", value, most)));
    writer_define_text(
        writer, arena_printf(writer->arena, "%s_REST(x)", name),
        arena_printf(writer->arena, "(%s)", remainder_source(writer, "x", value, most)));
}

void writer_define_text(struct writer *writer, const char *name, const char *text)
{
    sections_define(&writer->sections, name, text);
}

int *writer_parameters(struct writer *writer)
{
    return writer->schedule.values;
}

void writer_define_repeat(struct writer *writer, const char *name, int64_t count)
{
    struct text text = {.arena = writer->arena};
    if (!is_integrated_gpu(writer->target))
        text_printf(&text,
                    "_Pragma(\"unroll\") for (int i = 0; i < %" PRId64 "; i++) { statement; } ",
                    count);
    for (int i = 0; is_integrated_gpu(writer->target) && i < count; i++)
        text_printf(&text, "{ const int i = %d; statement; } ", i);
    writer_define_text(writer, arena_printf(writer->arena, "%s(i, statement)", name),
                       arena_printf(writer->arena, "{ %s}", text_string(&text)));
}

void writer_skeleton(struct writer *writer, const char *source)
{
    text_printf(&writer->sections.skeletons, "%s\n", source);
}

void(writer_grid)(struct writer *writer, struct size groups, int group_size)
{
    writer->groups = groups;
    writer->group_size = group_size;
}

void writer_suits_chain(struct writer *writer, bool suits)
{
    writer->chaining = suits ? CHAINING_PAYS : CHAINING_COSTS;
}

void writer_reads_ahead(struct writer *writer)
{
    writer->reads_ahead = true;
}

void(write_map_grid)(struct writer *writer, struct size rows, struct size steps, int64_t step_work)
{
    const struct target *target = writer->target;
    struct size span = SIZE(1);
    int64_t group_size = min64(target->kind == TARGET_NVIDIA ? 128 : 64, target->max_group_size);
    // A chain's worker would take its groups one after another.
    if (target->chains && size_typical(size_mul(rows, steps)) > group_size * target->compute_units)
        group_size = min64(LARGEST_WORKER, target->max_group_size);
    if (target->kind == TARGET_CPU) {
        struct size share =
            size_ceil_div(size_mul(rows, steps), GROUPS_PER_CORE * max64(target->compute_units, 1));
        span = size_min(size_max(share, LEAST_GROUP_WORK / step_work),
                        MOST_GROUP_WORK / step_work + 1);
        group_size = 1;
    }
    struct size pieces = size_ceil_div(steps, span),
                row_span = size_min(size_max(size_div(span, steps), 1), rows);
    struct size items = size_mul(size_ceil_div(rows, row_span), pieces);
    writer_define(writer, "ROWS", rows);
    writer_define(writer, "STEPS", steps);
    writer_define(writer, "ROW_SPAN", row_span);
    writer_define(writer, "STEP_SPAN", size_ceil_div(steps, pieces));
    writer_define(writer, "ROWS_ARE_EVEN", size_divides(row_span, rows, NULL));
    writer_define(writer, "STEPS_ARE_EVEN",
                  size_divides(size_ceil_div(steps, pieces), steps, NULL));
    writer_define_divisor_up_to(writer, "PIECES", pieces, items);
    writer_define(writer, "ITEMS", items);
    writer_skeleton(writer, skeleton_map);
    writer_grid(writer, size_ceil_div(items, group_size), (int)group_size);
}

// A generated load or store.
struct accessor {
    const char *name;
    const struct node *node;
    struct access access;
    bool stores;
    const char *passed;            // the name of the vector that it is given, or NULL
    const struct stretch *stretch; // or NULL
    bool loads_early;
};

static bool fits(struct writer *writer, const struct node *node, const struct access *access)
{
    if (size_is(extents_count(&access->view), node_count(node)) && access->axis >= 0 &&
        access->axis < access->view.rank)
        return true;
    writer->fault = "reaches a tensor through a view that does not fit it";
    return false;
}

// The coordinates as parameters; or, with a value for that of the lanes, as arguments.
static const char *coordinates(struct writer *writer, const struct access *access,
                               const char *first_lane)
{
    struct text text = {.arena = writer->arena};
    for (int axis = 0; axis < access->view.rank; axis++) {
        if (first_lane && axis == access->axis)
            text_printf(&text, ", %s", first_lane);
        else
            text_printf(&text, ", %si%d", first_lane ? "" : "int ", axis);
    }
    return text_string(&text);
}

// Covers the whole vectors of the access. Each variable is tagged with its axis.
static struct position position_of_access(struct emitter *emitter, const struct node *node,
                                          const struct access *access,
                                          const struct stretch *stretch)
{
    struct position position = {{0}};
    for (int axis = 0; axis < access->view.rank; axis++) {
        const char *name = emit_format(emitter, "i%d", axis);
        struct size extent = access->view.dims[axis];
        if (stretch && axis == stretch->axis) {
            const struct index *within =
                index_variable(emitter->indices, name, stretch->count, 1U << axis);
            position.at[axis] = index_offset(emitter->indices, within, stretch->start);
            continue;
        }
        if (axis != access->axis || emitter->width == 1) {
            position.at[axis] = index_variable(emitter->indices, name, extent, 1U << axis);
            continue;
        }
        if (extent.open && !size_divides(emitter->width, extent, NULL)) {
            position.at[axis] = index_add(
                emitter->indices, emitter->lane, 1,
                index_variable(emitter->indices, name, size_sub(extent, emitter->width - 1), 0));
            continue;
        }
        const char *step = emit_format(emitter, "(uint)%s / %d", name, emitter->width);
        position.at[axis] =
            index_add(emitter->indices, emitter->lane, emitter->width,
                      emit_index(emitter, step, size_div(extent, emitter->width), 0));
    }
    return position_reshaped(emitter->indices, &position, &access->view, &node->shape);
}

static void emit_whole_vector(struct emitter *emitter, const struct accessor *accessor)
{
    const struct node *node = accessor->node;
    bool is_vector = emitter->width > 1;
    struct position position =
        position_of_access(emitter, node, &accessor->access, accessor->stretch);
    struct expression passed = {accessor->passed, is_vector};
    if (!accessor->stores) {
        emitter->hole = passed;
        struct expression value = emit_value(emitter, node, &position);
        emit_line(emitter, "return %s;", expression_as(emitter, value, node->dtype, is_vector));
        return;
    }
    if (!dtype_is_float(node->dtype))
        passed =
            emit_variable(emitter, node->dtype, is_vector,
                          wrap_text(emitter->writer, node->dtype, emitter->width, passed.text));
    emit_members(emitter, &position, passed);
}

static void finish_accessor(struct emitter *emitter, const struct accessor *accessor)
{
    const char *type = expression_type(emitter, accessor->node->dtype, true);
    emitter_finish(emitter, "%s OWN(%s)(PARAMS%s%s%s)", accessor->stores ? "void" : type,
                   accessor->name, coordinates(emitter->writer, &accessor->access, NULL),
                   accessor->passed ? emit_format(emitter, ", %s %s", type, accessor->passed) : "",
                   accessor->loads_early ? ", const struct early *early" : "");
}

// Writes the accessor for a narrower vector, and returns its name.
static const char *write_piece(struct emitter *emitter, const struct accessor *accessor, int width)
{
    struct accessor piece = *accessor;
    piece.name = emit_format(emitter, "%s_tail%d", accessor->name, width);
    piece.access.width = width;
    piece.loads_early = false;
    struct emitter own = emitter_for(emitter->writer, width);
    emit_whole_vector(&own, &piece);
    finish_accessor(&own, &piece);
    return piece.name;
}

// Passes `width` lanes of the last vector, from `lane` on, to a function of that width.
static void emit_piece(struct emitter *emitter, const struct accessor *accessor, int lane,
                       int width)
{
    const struct access *access = &accessor->access;
    const char *name = write_piece(emitter, accessor, width);
    int64_t first =
        access->view.dims[access->axis].literal / emitter->width * emitter->width + lane;
    const char *lanes = emit_format(emitter, ".s%.*s", width, &"0123456789abcdef"[lane]);
    const char *passed =
        accessor->passed ? emit_format(emitter, ", %s%s", accessor->passed, lanes) : "";
    emit_line(emitter, "%s%s(ARGS%s%s);",
              accessor->stores ? "" : emit_format(emitter, "tail%s = ", lanes), name,
              coordinates(emitter->writer, access, emit_format(emitter, "%" PRId64, first)),
              passed);
}

// Where the extent is open, a last, partial vector is taken a lane at a time.
static void emit_open_tail(struct emitter *emitter, const struct accessor *accessor)
{
    const struct access *access = &accessor->access;
    const char *name = write_piece(emitter, accessor, 1),
               *place = emit_format(emitter, "i%d + lane", access->axis);
    const char *extent = size_source(emitter->writer, access->view.dims[access->axis]);
    const char *call =
        emit_format(emitter, "%s(ARGS%s%s)", name, coordinates(emitter->writer, access, place),
                    accessor->passed ? ", tail[lane]" : "");
    emit_open(emitter, "if (i%d > %s - %d)", access->axis, extent, emitter->width);
    emit_line(emitter, "%s tail[%d];", register_type(accessor->node->dtype), emitter->width);
    if (accessor->passed)
        emit_line(emitter, "vstore%d(%s, 0, tail);", emitter->width, accessor->passed);
    emit_open_lane_loop(emitter);
    if (accessor->stores)
        emit_line(emitter, "if (%s < %s) %s;", place, extent, call);
    else
        emit_line(emitter, "tail[lane] = %s < %s ? %s : 0;", place, extent, call);
    emit_close_lane_loop(emitter);
    emit_line(emitter, "return%s;",
              accessor->stores ? "" : emit_format(emitter, " vload%d(0, tail)", emitter->width));
    emit_close(emitter);
}

// A last, partial vector is taken in pieces of falling powers of two, each of them aligned.
static void emit_tail(struct emitter *emitter, const struct accessor *accessor, int count)
{
    if (!accessor->stores)
        emit_line(emitter, "%s tail = 0;", expression_type(emitter, accessor->node->dtype, true));
    for (int width = emitter->width / 2; width >= 1; width /= 2)
        if (count & width)
            emit_piece(emitter, accessor, count / (2 * width) * (2 * width), width);
    emit_line(emitter, "return%s;", accessor->stores ? "" : " tail");
}

static void write_accessor(struct writer *writer, const struct accessor *accessor)
{
    const struct access *access = &accessor->access;
    struct size extent = access->view.dims[access->axis];
    int tail = (int)(extent.literal % access->width);
    bool has_whole = extent.open || extent.literal > tail;
    struct emitter emitter = emitter_for(writer, access->width);
    struct early_loads early = {0};
    emitter.early = accessor->loads_early ? &early : NULL;
    if (extent.open && !size_divides(access->width, extent, NULL))
        emit_open_tail(&emitter, accessor);
    if (tail && has_whole) {
        emit_open(&emitter, "if (i%d >= %" PRId64 ")", access->axis, extent.literal - tail);
        emit_tail(&emitter, accessor, tail);
        emit_close(&emitter);
    }
    if (has_whole)
        emit_whole_vector(&emitter, accessor);
    else
        emit_tail(&emitter, accessor, tail);
    finish_accessor(&emitter, accessor);
}

bool writer_load_stretch(struct writer *writer, const char *name, int operand, struct access access,
                         const struct stretch *stretch)
{
    const struct node *root = writer->kernel->root;
    bool has_hole = root->stage->operands[operand].use == OPERAND_INLINE;
    struct accessor load = {name,  root->inputs[operand],     access,
                            false, has_hole ? "inner" : NULL, .stretch = stretch};
    writer->is_settled = true;
    if (fits(writer, load.node, &access))
        write_accessor(writer, &load);
    return writer->is_settled;
}

void writer_load(struct writer *writer, const char *name, int operand, struct access access)
{
    writer_load_stretch(writer, name, operand, access, NULL);
}

static void write_prefetch(struct writer *writer, const struct accessor *accessor)
{
    const struct node *node = accessor->node;
    struct emitter emitter = emitter_for(writer, 1);
    emitter.only_prefetches = true;
    if (!fits(writer, node, &accessor->access))
        return;
    sections_declare(&writer->sections, "prefetch", skeleton_prefetch);
    struct position position = position_of_access(&emitter, node, &accessor->access, NULL);
    if (accessor->stores)
        emit_members(&emitter, &position, emit_variable(&emitter, node->dtype, false, "0"));
    else
        emit_value(&emitter, node, &position);
    emitter_finish(&emitter, "void OWN(%s)(PARAMS%s)", accessor->name,
                   coordinates(writer, &accessor->access, NULL));
}

void writer_prefetch(struct writer *writer, const char *name, int operand, struct access access)
{
    write_prefetch(
        writer, &(struct accessor){name, writer->kernel->root->inputs[operand], .access = access});
}

void writer_prefetch_store(struct writer *writer, const char *name, struct access access)
{
    write_prefetch(writer, &(struct accessor){name, writer->kernel->root, access, .stores = true});
}

void writer_store(struct writer *writer, const char *name, struct access access)
{
    struct accessor store = {name, writer->kernel->root, access, true, .passed = "value"};
    if (fits(writer, store.node, &access))
        write_accessor(writer, &store);
}

// The store's own statements, as far as its last early load. A partial vector has none.
static int write_early_loads(struct writer *writer, const struct accessor *store)
{
    const struct access *access = &store->access;
    struct size extent = access->view.dims[access->axis];
    struct early_loads early = {.is_loader = true, .fields.arena = writer->arena};
    struct emitter emitter = emitter_for(writer, access->width);
    emitter.early = &early;
    if (!size_divides(access->width, extent, NULL))
        emit_line(&emitter, "if (i%d > %s - %d) return;", access->axis, size_source(writer, extent),
                  access->width);
    emit_line(&emitter, "const %s value = 0;", expression_type(&emitter, store->node->dtype, true));
    if (!size_below(extent, access->width))
        emit_whole_vector(&emitter, store);
    struct text whole = emitter.text;
    emitter.text = (struct text){.arena = writer->arena};
    text_printf(&emitter.text, "%.*s", (int)early.end, text_string(&whole));
    text_printf(&writer->sections.functions, "struct OWN(early) {\n%s};\n\n",
                early.count ? text_string(&early.fields) : "    int none;\n");
    emitter_finish(&emitter, "void OWN(load_early)(PARAMS%s, struct early *early)",
                   coordinates(writer, access, NULL));
    return early.count;
}

int writer_store_in_two(struct writer *writer, const char *name, struct access access)
{
    struct accessor store = {name,    writer->kernel->root, access, true,
                             "value", .loads_early = true};
    if (!fits(writer, store.node, &access))
        return 0;
    int count = write_early_loads(writer, &store);
    write_accessor(writer, &store);
    return count;
}

int writer_consumers(const struct writer *writer)
{
    int count = 0;
    list_each (member, &writer->kernel->members)
        count += member->node->primitive == PRIM_POINTWISE;
    return count;
}

static struct location locate(struct emitter *emitter, int operand, const struct access *access)
{
    struct writer *writer = emitter->writer;
    const struct node *node = writer->kernel->root->inputs[operand];
    if (!fits(writer, node, access))
        return (struct location){0};
    struct position position = position_of_access(emitter, node, access, NULL);
    return locate_element(writer, node, &position);
}

bool writer_is_plain(struct writer *writer, int operand, struct access access,
                     struct plain_operand *plain)
{
    struct emitter emitter = emitter_for(writer, 1);
    struct location location = locate(&emitter, operand, &access);
    const struct index *offset = location.offset;
    if (!location.tensor)
        return false;
    int64_t others =
        size_factor(offset->constant) | TENSOR_ALIGNMENT / (int64_t)dtype_size(location.dtype);
    *plain = (struct plain_operand){.dtype = location.dtype,
                                    .step = size_is(access.view.dims[access.axis], 1)};
    for (int i = 0; i < offset->term_count; i++) {
        const struct term *term = &offset->terms[i];
        if (!(term->atom->tags >> access.axis & 1))
            others |= size_factor(term->factor);
        else if (term->atom->kind == ATOM_VARIABLE)
            plain->step = term->factor.literal;
        else
            return false;
    }
    plain->alignment = others & -others;
    return true;
}

void writer_plain(struct writer *writer, const char *name, int operand, struct access access)
{
    struct emitter emitter = emitter_for(writer, 1);
    struct location location = locate(&emitter, operand, &access);
    const struct index *offset = location.offset;
    if (!location.tensor) {
        writer->fault = "takes the address of a computed operand";
        return;
    }
    const char *type = location.dtype == DTYPE_F16 ? "half" : memory_type(location.dtype);
    struct pointer base =
        location_pointer(writer, &location, (struct argument){.tensor = location.tensor});
    emit_line(&emitter, "return (global const %s *)(%s + (%s));", type, base.name,
              index_text(&emitter, index_offset(emitter.indices, offset, size_sub(0, base.skip))));
    emitter_finish(&emitter, "global const %s *OWN(%s)(PARAMS%s)", type, name,
                   coordinates(writer, &access, NULL));
}

static void define_written(struct writer *writer, const char *name, struct tensor *tensor)
{
    writer_define_text(writer, name,
                       argument_start(writer, (struct argument){tensor, .is_written = true}));
}

void writer_result(struct writer *writer, const char *name)
{
    define_written(writer, name, tensor_of(writer->planning, writer->kernel->root));
}

void writer_earlier_result(struct writer *writer, const char *name, int operand)
{
    define_written(writer, name,
                   tensor_of(writer->planning, writer->kernel->root->inputs[operand]));
}

void writer_image(struct writer *writer, const char *name, int operand)
{
    struct tensor *tensor = tensor_of(writer->planning, writer->kernel->root->inputs[operand]);
    if (tensor->space != SPACE_WEIGHTS || tensor->node->shape.rank != 3)
        writer->fault = "wants an image of what is not a constant of rank 3";
    writer_define_text(writer, name,
                       argument_start(writer, (struct argument){tensor, .is_image = true}));
}

static void define_own_memory(struct writer *writer, const char *name, struct tensor model)
{
    model.space = SPACE_ARENA;
    define_written(writer, name, arena_copy(writer->planning->graph->arena, &model, sizeof model));
}

void writer_scratch(struct writer *writer, const char *name, struct size count)
{
    define_own_memory(writer, name, (struct tensor){.dtype = DTYPE_F32, .count = count});
}

void writer_counters(struct writer *writer, const char *name, struct size count)
{
    define_own_memory(writer, name,
                      (struct tensor){.dtype = DTYPE_I32, .count = count, .is_counters = true});
}
