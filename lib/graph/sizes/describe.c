#include "graph/sizes/describe.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static const char *operand_text(struct arena *arena, struct size size)
{
    const char *text = size_text(arena, size);
    return size.open && size.open->count > 1 ? arena_printf(arena, "(%s)", text) : text;
}

static const char *symbol_text(struct arena *arena, const struct symbol *symbol)
{
    if (symbol->kind == SYMBOL_DIMENSION)
        return symbol->dimension.name;
    if (symbol->kind == SYMBOL_DATUM)
        return symbol->datum.name;
    if (symbol->kind == SYMBOL_MIN || symbol->kind == SYMBOL_MAX)
        return arena_printf(arena, "%s(%.200s, %.200s)", symbol->kind == SYMBOL_MIN ? "min" : "max",
                            size_text(arena, symbol->a), size_text(arena, symbol->b));
    return arena_printf(arena,
                        symbol->kind == SYMBOL_PRODUCT ? "%.200s*%.200s" : "floor(%.200s/%.200s)",
                        operand_text(arena, symbol->a), operand_text(arena, symbol->b));
}

static void append_term(struct text *text, const struct sizes *sizes, const struct monomial *term)
{
    int degree = monomial_degree(term);
    int64_t size = term->factor < 0 ? -term->factor : term->factor;
    text_append(text, term->factor < 0 ? (text->length ? " - " : "-") : text->length ? " + " : "");
    if (size != 1 || degree == 0)
        text_printf(text, "%" PRId64 "%s", size, degree ? "*" : "");
    while (degree--)
        text_printf(text, "%s%s",
                    symbol_text(text->arena, symbol_numbered(sizes, term->symbols[degree])),
                    degree ? "*" : "");
}

const char *size_text(struct arena *arena, struct size size)
{
    if (!size.open)
        return arena_printf(arena, "%" PRId64, size.literal);
    struct text text = {.arena = arena};
    for (int i = 0; i < size.open->count; i++)
        append_term(&text, size.open->sizes, &size.open->terms[i]);
    return text_string(&text);
}

static void add_new(struct arena *arena, condition_texts *texts, const char *text)
{
    list_each (known, texts)
        if (strcmp(*known, text) == 0)
            return;
    list_push(arena, texts, text);
}

static const char *range_text(struct arena *arena, struct polynomial *core)
{
    struct range range = core->required;
    const char *text = size_text(arena, (struct size){0, core});
    if (range.least == -INT64_MAX)
        return arena_printf(arena, "%s <= %" PRId64, text, range.most);
    if (range.most == INT64_MAX)
        return arena_printf(arena, "%s >= %" PRId64, text, range.least);
    return arena_printf(arena, "%" PRId64 " <= %s <= %" PRId64, range.least, text, range.most);
}

condition_texts describe_conditions(struct arena *arena, const struct sizes *sizes)
{
    condition_texts texts = {0};
    list_each (symbol, &sizes->symbols) {
        if (!(*symbol)->is_replaced || size_has_data((*symbol)->self))
            continue;
        const char *left = symbol_text(arena, *symbol),
                   *right = size_text(arena, symbol_size(*symbol));
        if (strcmp(left, right) != 0)
            add_new(arena, &texts, arena_printf(arena, "%s = %s", left, right));
    }
    list_each (core, &sizes->bounded)
        if (!(*core)->has_data &&
            ((*core)->required.least > -INT64_MAX || (*core)->required.most < INT64_MAX))
            add_new(arena, &texts, range_text(arena, *core));
    list_each (size, &sizes->nonzeros)
        if (!size_has_data(*size))
            add_new(arena, &texts, arena_printf(arena, "%s != 0", size_text(arena, *size)));
    return texts;
}
