#include "codegen/emit/chain_source.h"

#include "base/chains.h"
#include "base/digest.h"
#include "base/util.h"
#include "codegen/emit/arguments.h"
#include "codegen/emit/names.h"
#include "codegen/families.h"
#include "graph/sizes/polynomial.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

extern const char skeleton_gpu_chain[], skeleton_gpu_chain_ptx[], skeleton_gpu_chain_portable[];

enum { WARP_ITEMS = 32 };

// A device that only stands in for such a GPU runs the portable twin.
static bool runs_ptx(const struct target *target)
{
    return target->ptx_version >= 80;
}

static int buffers_of(const struct writer *writer)
{
    int count = 0;
    for (int n = 0; n < writer->arguments.count; n++)
        count += buffer_owner(writer->target, &writer->arguments, n) == n;
    return count;
}

// A chain has few workers, each with the registers and local memory of its largest body. So it is
// no place for a kernel that needs many groups at once to hide its waits.
static bool is_small(const struct writer *writer)
{
    enum { MOST_GROUPS_A_UNIT = 6, MOST_FLOPS_A_UNIT = 2 << 20 };
    const struct node *root = writer->kernel->root;
    int64_t units = writer->target->compute_units, groups = size_typical(writer->groups);
    double flops = root ? (double)size_typical(problem_flops(root->stage->problem))
                        : (double)writer->kernel->size.work;
    if (writer->chaining != CHAINING_IF_SMALL)
        return writer->chaining == CHAINING_PAYS;
    return groups <= units ||
           (groups <= MOST_GROUPS_A_UNIT * units && flops <= (double)units * MOST_FLOPS_A_UNIT);
}

bool may_be_chained(const struct writer *writer)
{
    if (!writer->target->chains)
        return false;
    list_each (argument, &writer->arguments)
        if (argument->is_image)
            return false;
    int buffers = buffers_of(writer);
    int words = STAGE_HEAD_WORDS + buffers + writer->arguments.count +
                2 * size_vectors(writer->sizes.count);
    return writer->group_size % WARP_ITEMS == 0 && writer->group_size <= LARGEST_WORKER &&
           buffers <= CHAIN_BUFFERS && words <= CHAIN_WORDS && is_small(writer);
}

// Each name in "TYPE a[2], b[3];" stands before a bracket that lies in no other.
static void define_members(struct text *text, const char *declaration, const char *end)
{
    for (int depth = 0; declaration < end; declaration++) {
        const char *name = declaration;
        while (*declaration == '[' && depth == 0 &&
               (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
            name--;
        int length = (int)(declaration - name);
        if (length)
            text_printf(text, "#define %.*s (own_memory->%.*s)\n", length, name, length, name);
        depth += (*declaration == '[') - (*declaration == ']');
    }
}

// What follows the address space, if the next line declares local arrays; else NULL.
static const char *next_declaration(const char *text)
{
    static const char *const starts[] = {"\n    local ", "\n    GROUP_MEMORY "};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return text + strlen(starts[i]);
    return NULL;
}

// The bodies of a chain share its local memory, so a kernel's local arrays become one struct.
static void append_with_shared_arrays(struct text *text, const char *whole)
{
    static const char entry[] = "KERNEL\n{\n    BIND_TENSORS;";
    const char *kernel = strstr(whole, entry), *at = kernel + strlen(entry);
    struct text members = {.arena = text->arena};
    text_printf(text, "%.*sstruct OWN(arrays) {\n", (int)(kernel - whole), whole);
    for (const char *declaration; (declaration = next_declaration(at));) {
        at = strchr(declaration, ';') + 1;
        text_printf(text, "    %.*s\n", (int)(at - declaration), declaration);
        define_members(&members, declaration, at);
    }
    text_printf(text, "%s};\n\nKERNEL\n{\n%s%s", members.length ? "" : "    int none;\n",
                text_string(&members), at);
}

// Only part of a table is gathered from.
static bool is_read_whole(const struct writer *writer, const struct tensor *tensor)
{
    double elements = 0;
    list_each (read, &writer->kernel->reads)
        elements += read->node == tensor->node ? read->evaluations : 0;
    return elements >= (double)size_typical(tensor->count);
}

// Weights and state come from memory, and not from the stage before. NULL for anything else, and
// for an open size that the kernel is not given.
static const char *bytes_to_fetch(const struct writer *writer, const struct argument *argument)
{
    const struct tensor *tensor = argument->tensor;
    if ((tensor->space != SPACE_WEIGHTS && tensor->space != SPACE_INPUT) ||
        !size_is(argument->skip, 0) || !is_read_whole(writer, tensor))
        return NULL;
    struct size bytes = tensor_bytes(tensor);
    if (!bytes.open)
        return arena_printf(writer->arena, "%" PRId64, bytes.literal);
    struct scaled scaled = size_as_scaled(bytes);
    list_each (parameter, &writer->sizes)
        if (size_is(parameter->value, scaled.core) && scaled.offset == 0)
            return arena_printf(writer->arena, "(uint)size%d * %" PRId64, parameter->number,
                                scaled.scale);
    return NULL;
}

static const char *binding_of(const struct writer *writer)
{
    struct text text = {.arena = writer->arena};
    int word = STAGE_HEAD_WORDS;
    for (int n = 0; n < writer->arguments.count; n++) {
        if (buffer_owner(writer->target, &writer->arguments, n) == n)
            text_printf(&text, "    global uchar *buffer%d = BUFFER_AT(%d); \\\n", n, word++);
        text_printf(&text, "    const ulong offset%d = WORD_AT(%d); \\\n", n, word++);
    }
    for (int i = 0; i < size_vectors(writer->sizes.count); i++, word += 2)
        text_printf(&text, "    const int4 sizes%d = SIZES_AT(%d); \\\n", i, word);
    text_printf(&text, "    %s; \\\n", spell_arguments(writer, AS_BINDING));
    for (int n = 0; n < writer->arguments.count; n++) {
        const char *bytes = bytes_to_fetch(writer, &writer->arguments.items[n]);
        if (bytes)
            text_printf(&text, "    FETCH_AHEAD(t%d, %s); \\\n", n, bytes);
    }
    return text_string(&text);
}

const struct chain_body *write_chain_body(const struct writer *writer, struct text preamble)
{
    struct text rest = {.arena = writer->arena};
    text_printf(&preamble,
                "#define IS_CHAINED\n#define OUTLINE INLINE\n#define RARE INLINE\n"
                "#define KERNEL INLINE void OWN(body)(PARAMS, int group_number, "
                "local struct arrays *own_memory%s)\n"
                "#define GROUP_ID group_number\n#define ITEM_ID ((int)get_local_id(0))\n",
                writer->reads_ahead ? ", private struct ahead *held" : "");
    // The chain's group may have further warps, which wait at its own barrier.
    if (runs_ptx(writer->target))
        text_append(&preamble, "#define barrier(fences) __asm__ volatile(\"bar.sync 1, %0;\" : : "
                               "\"n\"(GROUP_SIZE) : \"memory\")\n");
    sections_join(&writer->sections, &rest);
    append_with_shared_arrays(&preamble, text_string(&rest));
    struct chain_body body = {.source = text_string(&preamble),
                              .binding = binding_of(writer),
                              .arguments = spell_arguments(writer, AS_NAME),
                              .group_size = writer->group_size,
                              .reads_ahead = writer->reads_ahead};
    return arena_copy(writer->arena, &body, sizeof body);
}

const struct chain_body *keep_chain_body(struct arena *arena, const struct chain_body *body)
{
    struct chain_body kept = *body;
    kept.source = arena_printf(arena, "%s", body->source);
    kept.binding = arena_printf(arena, "%s", body->binding);
    kept.arguments = arena_printf(arena, "%s", body->arguments);
    return arena_copy(arena, &kept, sizeof kept);
}

// In plain OpenCL every item of a group must reach each barrier.
bool bodies_agree(const struct target *target, const struct chain_body *a,
                  const struct chain_body *b)
{
    return runs_ptx(target) || a->group_size == b->group_size;
}

static void define_buffers(struct text *text, int length)
{
    text_printf(text, "#define BUFFER_COUNT %d\n#define TABLE_WORDS %d\n#define EACH_BUFFER(X)",
                length * CHAIN_BUFFERS, length * CHAIN_WORDS);
    for (int i = 0; i < length * CHAIN_BUFFERS; i++)
        text_printf(text, " X(%d)", i);
    text_append(text, "\n");
}

static void append_case(struct text *text, const struct chain_body *body, const char *suffix, int i)
{
    const char *own = arena_printf(text->arena, "%s_%d", suffix, i);
    text_printf(text, " \\\ncase %d: { \\\n%s", i, body->binding);
    if (body->reads_ahead)
        text_printf(text,
                    "    struct ahead_%s held; \\\n    read_ahead_%s(%s, GROUP, &held); \\\n"
                    "    AWAIT_TURN; \\\n    body_%s(%s, GROUP, &memory.of%d, &held); \\\n",
                    own, own, body->arguments, own, body->arguments, i);
    else
        text_printf(text,
                    "    AWAIT_TURN; \\\n    if (ITEM < %d) \\\n"
                    "        body_%s(%s, GROUP, &memory.of%d); \\\n",
                    body->group_size, own, body->arguments, i);
    text_append(text, "} break;");
}

static void define_bodies(struct text *text, const chain_bodies *bodies, const char *suffix)
{
    text_append(text, "#define ALL_ARRAYS");
    for (int i = 0; i < bodies->count; i++)
        text_printf(text, " struct arrays_%s_%d of%d;", suffix, i, i);
    text_append(text, "\n#define ALL_BODIES");
    for (int i = 0; i < bodies->count; i++)
        append_case(text, bodies->items[i], suffix, i);
    text_append(text, "\n");
}

// A body's names take this too, since another chain that has the same body may share the program.
static const char *suffix_for(struct arena *arena, const chain_bodies *bodies, int length)
{
    struct text all = {.arena = arena};
    text_append(&all, length > 1 ? "long" : "");
    list_each (body, bodies)
        text_printf(&all, "%s%s", digest_of_text((*body)->source).hex, (*body)->binding);
    return arena_printf(arena, "%.12s", digest_of_text(text_string(&all)).hex);
}

// An item holds each buffer's address.
static int length_for(const struct target *target, int group_size, int stages)
{
    enum { MANY_STAGES = 128 };
    bool fits = target->max_parameter_bytes >= LONG_CHAIN * CHAIN_PARAMETER_BYTES &&
                group_size >= LONG_CHAIN * CHAIN_BUFFERS;
    return fits && stages >= MANY_STAGES ? LONG_CHAIN : 1;
}

struct plan_program write_chain(struct arena *arena, const struct target *target,
                                const chain_bodies *bodies, int stages)
{
    int group_size = 0;
    list_each (body, bodies)
        group_size = (int)max64(group_size, (*body)->group_size);
    int length = length_for(target, group_size, stages);
    struct arena scratch = {0};
    struct text text = {.arena = &scratch}, own = {.arena = &scratch};
    const char *suffix = suffix_for(&scratch, bodies, length);
    struct plan_program program = {.name =
                                       arena_printf(arena, "chain_%d_%.6s", bodies->count, suffix),
                                   .group_size = group_size,
                                   .bodies = bodies->count};
    for (int i = 0; i < bodies->count; i++)
        text_append(&text, with_own_names(&scratch, bodies->items[i]->source,
                                          arena_printf(&scratch, "%s_%d", suffix, i)));

    text_printf(&own, "#define KERNEL_NAME %s\n#define GROUP_SIZE %d\n", program.name,
                program.group_size);
    define_buffers(&own, length);
    define_bodies(&own, bodies, suffix);
    text_append(&own, runs_ptx(target) ? skeleton_gpu_chain_ptx : skeleton_gpu_chain_portable);
    text_append(&own, skeleton_gpu_chain);
    program.source = arena_printf(arena, "%s%s", text_string(&text),
                                  with_own_names(&scratch, text_string(&own), suffix));
    arena_free(&scratch);
    return program;
}
