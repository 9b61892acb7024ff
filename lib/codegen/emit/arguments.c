#include "codegen/emit/arguments.h"

#include "base/util.h"
#include "codegen/emit/open_sizes.h"
#include "codegen/emit/scalar_text.h"

#include <inttypes.h>

// The launch says where the first access begins, so kernels that differ only in that, as the steps
// of an LSTM do, are one program.
struct pointer argument_pointer(struct writer *writer, struct argument argument)
{
    argument.skip = size_least(argument.skip) < 0 ? SIZE(0) : argument.skip;
    int number = 0;
    while (number < writer->arguments.count &&
           (writer->arguments.items[number].tensor != argument.tensor ||
            writer->arguments.items[number].is_image != argument.is_image))
        number++;
    if (number == writer->arguments.count)
        list_push(writer->planning->graph->arena, &writer->arguments, argument);
    struct argument *known = &writer->arguments.items[number];
    known->is_written |= argument.is_written;
    known->is_read |= !argument.is_written;
    // A block's input may come from the block before.
    writer->is_settled &= argument.tensor->space == SPACE_WEIGHTS ||
                          (argument.tensor->space == SPACE_INPUT && !writer->planning->step);
    return (struct pointer){arena_printf(writer->arena, "t%d", number), known->skip};
}

const char *argument_start(struct writer *writer, struct argument argument)
{
    struct pointer pointer = argument_pointer(writer, argument);
    if (size_is(pointer.skip, 0))
        return pointer.name;
    return arena_printf(writer->arena, "(%s - %s)", pointer.name,
                        size_source(writer, pointer.skip));
}

static bool buffer_is_written(const struct writer *writer, int owner)
{
    for (int n = owner; n < writer->arguments.count; n++)
        if (writer->arguments.items[n].is_written &&
            buffer_owner(&writer->planning->target, &writer->arguments, n) == owner)
            return true;
    return false;
}

static void spell_buffer(struct text *text, const struct writer *writer, int n,
                         enum spelling spelling)
{
    const argument_list *arguments = &writer->arguments;
    const struct argument *argument = &arguments->items[n];
    int owner = buffer_owner(&writer->planning->target, arguments, n);
    const char *qualifiers = argument->is_written ? "global" : "global const";
    const char *type = memory_type(argument->tensor->dtype);
    if (spelling == AS_PARAMETER)
        text_printf(text, "%s %s *restrict t%d", qualifiers, type, n);
    if (spelling == AS_KERNEL_PARAMETER && owner == n)
        text_printf(text, "%s uchar *restrict buffer%d, ",
                    buffer_is_written(writer, n) ? "global" : "global const", n);
    if (spelling == AS_KERNEL_PARAMETER)
        text_printf(text, "ulong offset%d", n);
    if (spelling == AS_BINDING)
        text_printf(text, "%s %s *t%d = ", qualifiers, type, n);
    if ((spelling == AS_BINDING || spelling == AS_ADDRESS) && argument->may_be_unwanted)
        text_printf(text, "offset%d == ULONG_MAX ? (global %s *)0 : ", n, type);
    if (spelling == AS_BINDING || spelling == AS_ADDRESS)
        text_printf(text, "(%s %s *)(buffer%d + offset%d)", qualifiers, type, owner, n);
}

static void spell_sizes(struct text *text, const struct writer *writer, enum spelling spelling,
                        const char *separator)
{
    for (int i = 0; spelling == AS_KERNEL_PARAMETER && i < size_vectors(writer->sizes.count); i++)
        text_printf(text, "%sint4 sizes%d", separator, i);
    for (int i = 0; spelling != AS_KERNEL_PARAMETER && i < writer->sizes.count; i++) {
        text_append(text, separator);
        if (spelling != AS_ADDRESS)
            text_printf(text, "%ssize%d%s", spelling == AS_NAME ? "" : "const int ",
                        writer->sizes.items[i].number, spelling == AS_BINDING ? " = " : "");
        if (spelling == AS_BINDING || spelling == AS_ADDRESS)
            text_printf(text, "sizes%d.s%d", i / SIZES_A_VECTOR, i % SIZES_A_VECTOR);
    }
}

const char *spell_arguments(const struct writer *writer, enum spelling spelling)
{
    struct text text = {.arena = writer->arena};
    const char *separator = spelling == AS_NAME      ? ", "
                            : spelling == AS_BINDING ? "; \\\n    "
                                                     : ", \\\n    ";
    for (int n = 0; n < writer->arguments.count; n++) {
        const struct argument *argument = &writer->arguments.items[n];
        if (argument->is_image && spelling == AS_BINDING)
            continue;
        text_append(&text, text.length ? separator : "");
        if (spelling == AS_NAME || (argument->is_image && spelling == AS_ADDRESS))
            text_printf(&text, "t%d", n);
        else if (argument->is_image)
            text_printf(&text, "read_only image2d_t t%d", n);
        else
            spell_buffer(&text, writer, n, spelling);
    }
    spell_sizes(&text, writer, spelling, separator);
    return text_string(&text);
}
