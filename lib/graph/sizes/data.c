#include "graph/sizes/data.h"

#include "base/util.h"

void measure_datum(struct sizes *sizes, int64_t key, int64_t value)
{
    table_put(&sizes->measured, &key, sizeof key, arena_copy(sizes->arena, &value, sizeof value));
}

bool premises_hold(const struct sizes *sizes, const struct premises *premises)
{
    const struct premises *open = sizes->premises;
    while (open && open != premises)
        open = open->outer;
    return open == premises;
}

void move_to_premises(struct sizes *sizes, struct premises *premises)
{
    if (!premises_hold(sizes, premises)) {
        move_to_premises(sizes, premises->outer);
        enter_premises(sizes, premises);
    }
    while (sizes->premises != premises)
        leave_premises(sizes);
}

struct symbol *define_datum(struct sizes *sizes, struct datum datum, int64_t guess)
{
    struct symbol *symbol = table_get(&sizes->data, &datum.key, sizeof datum.key);
    if (!symbol) {
        const int64_t *measured = table_get(&sizes->measured, &datum.key, sizeof datum.key);
        datum.is_measured = measured;
        symbol = add_datum(sizes, datum, measured ? *measured : guess);
        table_put(&sizes->data, &datum.key, sizeof datum.key, symbol);
    }
    symbol->datum.range = datum.range;
    symbol->datum.place = -1;
    symbol->datum.serial = ++sizes->serials;
    symbol->datum.premises = sizes->premises;
    sizes->range_version++;
    int64_t example = min64(max64(symbol->example, datum.range.least), datum.range.most);
    if (example != symbol->example)
        set_example(symbol, example);
    return symbol;
}

static struct symbol *newer(struct symbol *a, struct symbol *b)
{
    if (!a || !b)
        return a ? a : b;
    return !a->datum.serial || (b->datum.serial && a->datum.serial > b->datum.serial) ? a : b;
}

struct symbol *newest_datum(struct size size)
{
    struct polynomial *open = size.open;
    if (!size_has_data(size))
        return NULL;
    if (open->newest_pass == open->sizes->pass)
        return open->newest;
    open->newest = NULL;
    for (const struct monomial *term = open->terms; term < open->terms + open->count; term++)
        for (int i = 0; i < monomial_degree(term); i++) {
            struct symbol *symbol = symbol_numbered(open->sizes, term->symbols[i]);
            open->newest =
                newer(open->newest, symbol->kind == SYMBOL_DATUM
                                        ? symbol
                                        : newer(newest_datum(symbol->a), newest_datum(symbol->b)));
        }
    open->newest_pass = open->newest && open->newest->datum.serial ? open->sizes->pass : 0;
    return open->newest;
}
