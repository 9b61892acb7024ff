#include "codegen/emit/open_sizes.h"

#include "base/util.h"
#include "codegen/emit/dialect.h"
#include "graph/sizes/polynomial.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

extern const char skeleton_divide[];

static const char *parameter_for(struct writer *writer, struct scaled scaled)
{
    int number = 0;
    while (number < writer->sizes.count && !size_is(writer->sizes.items[number].value, scaled.core))
        number++;
    if (number == writer->sizes.count)
        list_push(writer->planning->graph->arena, &writer->sizes,
                  (struct size_parameter){.value = scaled.core, .number = number});
    struct size_parameter *parameter = &writer->sizes.items[number];
    parameter->most_scale = max64(parameter->most_scale, llabs(scaled.scale));
    return arena_printf(writer->arena, "size%d", number);
}

// The literal factor stays in the source, where the compiler can see what it says of alignment.
const char *size_source(struct writer *writer, struct size size)
{
    if (!size.open)
        return arena_printf(writer->arena, size.literal < 0 ? "(%" PRId64 ")" : "%" PRId64,
                            size.literal);
    struct scaled scaled = size_as_scaled(size);
    const char *text = parameter_for(writer, scaled);
    if (scaled.scale != 1)
        text = arena_printf(writer->arena, "%s * %" PRId64, text, scaled.scale);
    if (scaled.offset)
        text = arena_printf(writer->arena, "%s %c %lld", text, scaled.offset < 0 ? '-' : '+',
                            llabs(scaled.offset));
    return scaled.scale != 1 || scaled.offset ? arena_printf(writer->arena, "(%s)", text) : text;
}

const char *size_as_long(struct writer *writer, struct size size)
{
    struct scaled scaled = size_as_scaled(size);
    return arena_printf(writer->arena, "%s * %" PRId64 "L + %" PRId64 "L",
                        size_source(writer, scaled.core), scaled.scale, scaled.offset);
}

// The least shift for which `x * ceil(2^shift / divisor) >> shift` is the quotient of every x up to
// `most`, with a product of 32 bits; or 0. A compiler, which knows no bound, takes one of 64.
static int short_shift(const struct writer *writer, struct size divisor, struct size most)
{
    int64_t by = divisor.literal, largest = size_most(most);
    if (!has_narrow_integers(writer->target) || divisor.open || (by & (by - 1)) == 0 ||
        largest > INT32_MAX)
        return 0;
    for (int shift = 1; shift < 32; shift++) {
        int64_t scale = (int64_t)1 << shift, factor = ceil_div(scale, by);
        if ((factor * by - scale) * largest < scale)
            return factor * largest <= UINT32_MAX ? shift : 0;
    }
    return 0;
}

// A division by a variable is slow, and a compiler will not move it out of a loop's branch.
const char *quotient_source(struct writer *writer, const char *dividend, struct size divisor,
                            struct size most)
{
    int shift = short_shift(writer, divisor, most);
    if (shift)
        return arena_printf(writer->arena, "((uint)(%s) * %" PRId64 "u >> %d)", dividend,
                            ceil_div((int64_t)1 << shift, divisor.literal), shift);
    if (!divisor.open)
        return arena_printf(writer->arena, "(uint)(%s) / %" PRId64 "u", dividend, divisor.literal);
    sections_declare(&writer->sections, "divide", skeleton_divide);
    const char *by = size_source(writer, divisor);
    return arena_printf(writer->arena, "divide(%s, %s, %s)", dividend, by,
                        size_source(writer, size_div(INT32_MAX, divisor)));
}

// Only a true remainder tells the compiler its bound, by which it shortens what follows.
const char *remainder_source(struct writer *writer, const char *dividend, struct size divisor,
                             struct size most)
{
    if (!divisor.open && !short_shift(writer, divisor, most))
        return arena_printf(writer->arena, "(uint)(%s) %% %" PRId64 "u", dividend, divisor.literal);
    const char *quotient = quotient_source(writer, dividend, divisor, most);
    return arena_printf(writer->arena, "(%s) - %s * %s", dividend, quotient,
                        size_source(writer, divisor));
}

static bool names_size(const struct text *text, int number)
{
    for (const char *at = text_string(text); (at = strstr(at, "size")); at++)
        if (isdigit(at[4]) && strtol(at + 4, NULL, 10) == number)
            return true;
    return false;
}

void keep_used_sizes(struct writer *writer)
{
    int count = 0;
    list_each (parameter, &writer->sizes)
        if (names_size(&writer->sections.macros, parameter->number) ||
            names_size(&writer->sections.functions, parameter->number))
            writer->sizes.items[count++] = *parameter;
    writer->sizes.count = count;
}
