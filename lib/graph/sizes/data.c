#include "graph/sizes/data.h"

#include "base/util.h"

enum { MOST_MENDS = 8, FURTHEST_GUESS = 512 };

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

static bool settles(struct doubt doubt, const struct symbol *symbol, int64_t *point, int64_t value)
{
    if (value < symbol->datum.range.least || value > symbol->datum.range.most)
        return false;
    point[symbol->number] = value;
    int64_t result = size_at(doubt.size, point);
    return doubt.wants_zero ? result == 0 : result >= 0;
}

// Where a straight line would have it, and then the nearest.
static bool find_guess(struct doubt doubt, const struct symbol *symbol, int64_t *value)
{
    int64_t *point = example_point(doubt.size.open->sizes), here = size_example(doubt.size);
    point[symbol->number] = saturating_add(symbol->example, 1);
    int64_t slope = saturating_add(size_at(doubt.size, point), -here);
    *value = slope ? saturating_add(symbol->example, -(here / slope)) : 0;
    if (slope && settles(doubt, symbol, point, *value))
        return true;
    for (int64_t step = 1; step < 2 * FURTHEST_GUESS; step++) {
        *value = saturating_add(symbol->example, step % 2 ? (step + 1) / 2 : -step / 2);
        if (settles(doubt, symbol, point, *value))
            return true;
    }
    return false;
}

// An equation would hold outside the branch that wants it too.
static bool may_mend(const struct sizes *sizes, const struct symbol *symbol, int most_mends)
{
    const struct datum *datum = &symbol->datum;
    return symbol->kind == SYMBOL_DATUM && datum->serial && !datum->is_measured &&
           datum->mends < most_mends &&
           (!sizes->doubt.wants_zero || datum->premises == sizes->premises) &&
           size_holds(sizes->doubt.size, symbol);
}

static bool mend(struct sizes *sizes, int most_mends)
{
    for (int number = sizes->symbols.count; sizes->doubt.size.open && number > 0; number--) {
        struct symbol *symbol = symbol_numbered(sizes, number);
        int64_t value;
        if (!may_mend(sizes, symbol, most_mends) || !find_guess(sizes->doubt, symbol, &value))
            continue;
        symbol->datum.mends++;
        symbol->datum.typical = value;
        set_example(symbol, value);
        return sizes->is_outdated = true;
    }
    return false;
}

bool mend_guess(struct sizes *sizes)
{
    return mend(sizes, MOST_MENDS);
}

void wish_at_least(struct size size, int64_t least)
{
    if (!size_has_data(size) || size_example(size) >= least)
        return;
    struct sizes *sizes = size.open->sizes;
    struct doubt before = sizes->doubt;
    sizes->doubt = (struct doubt){size_sub(size, least), false};
    mend(sizes, 1);
    sizes->doubt = before;
}
