#include "codegen/emit/source.h"

#include "base/drivers.h"
#include "base/util.h"
#include "codegen/emit/arguments.h"
#include "codegen/emit/chain_source.h"
#include "codegen/emit/dialect.h"
#include "codegen/emit/map.h"
#include "codegen/emit/names.h"
#include "codegen/emit/open_sizes.h"
#include "codegen/emit/row.h"
#include "codegen/emit/scalar_text.h"
#include "codegen/writer.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

extern const char skeleton_prelude[];

// PoCL compiles a kernel three times over, but a function that it calls only once.
static bool body_is_a_function(const struct writer *writer)
{
    const char *skeletons = text_string(&writer->sections.skeletons);
    return writer->target->kind == TARGET_CPU && writer->group_size == 1 &&
           !strstr(skeletons, "local ") && !strstr(skeletons, "barrier(");
}

// In a group that is known to be one item, every address is uniform.
static bool hides_group(const struct writer *writer)
{
    return target_driver(writer->target)->hoists_uniform_loads && body_is_a_function(writer);
}

static const char *guard_of(const struct writer *writer)
{
    return target_driver(writer->target)->compiles_at_launch ? IDLE_GUARD : "";
}

static void append_interface(struct text *text, const struct writer *writer)
{
    text_printf(text, "#define ENTRY kernel %s\\\n    void KERNEL_NAME(%s, uint first_group)\n",
                hides_group(writer) ? ""
                                    : "__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) ",
                spell_arguments(writer, AS_KERNEL_PARAMETER));
    if (body_is_a_function(writer)) {
        // Without the hint, LLVM splits 512-bit vectors in two.
        text_printf(text, "#define APART __attribute__((noinline%s))\n",
                    writer->target->float_width >= 16 ? ", min_vector_width(512)" : "");
        text_append(text,
                    "#define OUTLINE static APART\n"
                    "#define RARE OUTLINE __attribute__((cold, minsize))\n"
                    "void OWN(body)(PARAMS, int group_number);\n"
                    "#define KERNEL APART void body(PARAMS, int group_number)\n"
                    "#define BIND_TENSORS\n#define GROUP_ID group_number\n#define ITEM_ID 0\n");
        return;
    }
    text_append(text, "#define OUTLINE INLINE\n#define RARE INLINE\n");
    text_printf(text, "#define KERNEL ENTRY\n#define BIND_TENSORS %s%s\n", guard_of(writer),
                spell_arguments(writer, AS_BINDING));
    text_append(text, "#define GROUP_ID ((int)(first_group + get_group_id(0)))\n"
                      "#define ITEM_ID ((int)get_local_id(0))\n");
}

static void declare_macros(struct writer *writer)
{
    const char *skeletons = text_string(&writer->sections.skeletons);
    if (strstr(skeletons, "EXP("))
        declare_exp_macro(writer);
    if (strstr(skeletons, "MAD(") || strstr(text_string(&writer->sections.functions), "MAD("))
        declare_mad_macro(writer);
    if (strstr(skeletons, "UNSEEN_ZERO"))
        writer_define_text(writer, "UNSEEN_ZERO", unseen_zero(writer->target));
}

static struct text preamble(const struct writer *writer)
{
    struct text text = {.arena = writer->arena};
    // Vectors wider than the CPU's draw a warning about calls that are all inlined anyway.
    text_append(&text,
                "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Weverything\"\n#endif\n");
    // Mesa keeps in memory the arrays of a function that clang has inlined for it.
    text_printf(&text, "#define INLINE static%s\n%s\n",
                target_driver(writer->target)->inlines_everything
                    ? ""
                    : " inline __attribute__((always_inline))",
                skeleton_prelude);
    text_printf(&text, "#define GROUP_SIZE %d\n", writer->group_size);
    text_printf(&text, "#define PARAMS %s\n", spell_arguments(writer, AS_PARAMETER));
    text_printf(&text, "#define ARGS %s\n", spell_arguments(writer, AS_NAME));
    return text;
}

static const char *assemble(const struct writer *writer)
{
    struct text text = preamble(writer);
    append_interface(&text, writer);
    sections_join(&writer->sections, &text);
    if (body_is_a_function(writer))
        text_printf(&text, "ENTRY\n{\n    %sbody(%s, first_group + %s(0));\n}\n", guard_of(writer),
                    spell_arguments(writer, AS_ADDRESS),
                    hides_group(writer) ? "get_global_id" : "get_group_id");
    return text_string(&text);
}

static void write_root(struct writer *writer, const struct node *root)
{
    writer->schedule = *root->stage->schedule;
    const struct family *family = writer->schedule.family;
    writer->kind = family->name;
    family->write(writer, root);
    for (int i = 0; i < MAX_SCHEDULE_PARAMETERS && family->parameters[i]; i++) {
        char *name = arena_printf(writer->arena, "%s", family->parameters[i]);
        for (char *letter = name; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        writer_define(writer, name, writer->schedule.values[i]);
    }
}

static bool check(const struct writer *writer)
{
    struct error *error = writer->planning->graph->error;
    // A block may be empty at the example of a size from data.
    int64_t least = writer->planning->step ? 0 : 1;
    if (writer->fault || size_example(writer->groups) < least || writer->group_size < 1)
        return fail(error, ERROR_INTERNAL, "family %s %s", writer->kind,
                    writer->fault ? writer->fault : "set no grid");
    struct open_fields *open = &writer->planning->open;
    bool fits = require_int(open, writer->groups);
    list_each (parameter, &writer->sizes) {
        struct size most = size_mul(parameter->value, parameter->most_scale);
        fits = fits && require_int(open, most) && require_int(open, size_sub(0, most));
    }
    // A pointer and an offset for each tensor, then the sizes and the first group.
    int64_t bytes = 16 * (writer->arguments.count + size_vectors(writer->sizes.count) + 1);
    if (writer->sizes.count && bytes > max64(writer->target->max_parameter_bytes, 256))
        return fail(error, ERROR_UNSUPPORTED,
                    "not supported: a %s kernel with %d open sizes on this device", writer->kind,
                    writer->sizes.count);
    return fits ||
           fail(error, ERROR_LIMIT_EXCEEDED, "a %s kernel has too many work-groups", writer->kind);
}

// As "1xNx384".
static const char *name_of_space(struct arena *arena, const struct extents *space)
{
    struct text text = {.arena = arena};
    for (int axis = 0; axis < space->rank; axis++)
        text_printf(&text, space->dims[axis].open ? "%sN" : "%s%" PRId64, axis ? "x" : "",
                    space->dims[axis].literal);
    return space->rank ? text_string(&text) : "scalar";
}

bool write_kernel(struct arena *arena, struct planning *planning, const struct target *target,
                  const struct kernel *kernel, struct written_kernel *written)
{
    struct writer writer = {.arena = arena,
                            .planning = planning,
                            .target = target,
                            .fusion = planning->fusion,
                            .kernel = kernel,
                            .indices = index_context(arena),
                            .sections = sections_in(arena)};
    if (kernel->root)
        write_root(&writer, kernel->root);
    else if (kernel->reduced)
        write_row(&writer);
    else
        write_map(&writer);
    keep_used_sizes(&writer);
    if (!check(&writer))
        return false;

    declare_macros(&writer);
    const char *body = assemble(&writer);
    struct digest digest = digest_of_text(body);
    const char *name = arena_printf(arena, "%s_%.28s_%.6s", writer.kind,
                                    name_of_space(arena, &kernel->space), digest.hex);
    *written = (struct written_kernel){
        name, body, digest, writer.arguments, writer.sizes, writer.groups, writer.group_size, NULL};
    if (may_be_chained(&writer))
        written->chained = write_chain_body(&writer, preamble(&writer));
    return true;
}

const char *kernel_source(struct arena *arena, const struct written_kernel *written)
{
    const char *named =
        arena_printf(arena, "#define KERNEL_NAME %s\n%s", written->name, written->body);
    return with_own_names(arena, named, arena_printf(arena, "%.12s", written->digest.hex));
}
