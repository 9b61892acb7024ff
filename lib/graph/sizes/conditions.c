#include "graph/sizes/conditions.h"

#include "graph/sizes/data.h"
#include "graph/sizes/guesses.h"

enum { FIRST_BOUND = 1 << 16, BOUND_RATIO = 16 };

static void note_doubt(struct size size, bool wants_zero)
{
    if (size_has_data(size))
        list_push(size.open->sizes->arena, &size.open->sizes->doubts,
                  (struct doubt){size, wants_zero});
}

bool(decide_at_most)(struct size a, struct size b)
{
    // The example need not reach a loop's body, so what is known there comes first.
    if (size_at_most(a, b))
        return true;
    bool holds = size_example(a) <= size_example(b);
    if (!holds && size_below(b, a))
        return false;
    if (!holds)
        note_doubt(size_sub(b, a), false);
    narrow_range(size_sub(b, a),
                 holds ? (struct range){0, INT64_MAX} : (struct range){-INT64_MAX, -1}, true);
    return holds;
}

int64_t decide_bound(struct size size)
{
    int64_t most = FIRST_BOUND;
    while (size.open && !decide_at_most(size, most) && most <= INT32_MAX)
        most *= BOUND_RATIO;
    return size_most(size);
}

// The equation `size = 0` without the factors that cannot be zero.
static struct size reduced(struct size size)
{
    size_divides(size_factor(size), size, &size);
    const struct monomial first = size.open->terms[0];
    const struct sizes *sizes = size.open->sizes;
    for (int i = 0; i < monomial_degree(&first); i++) {
        struct size symbol = symbol_numbered(sizes, first.symbols[i])->self;
        if (size_least(symbol) > 0)
            size_divides(symbol, size, &size);
    }
    return size;
}

static int negative_terms(struct size size)
{
    int count = 0;
    for (int i = 0; size.open && i < size.open->count; i++)
        count += size.open->terms[i].factor < 0;
    return count;
}

// Solves `zero = 0` for a symbol, best as a sum of the others: a mask's length is the cache's plus
// the new tokens'. Only one that the run learns last will do. Where none does, it gives one its
// example.
static struct symbol *solve(struct size zero, struct size *solution)
{
    const struct polynomial *open = zero.open;
    struct symbol *best = NULL, *newest = newest_datum(zero);
    for (const struct monomial *term = open->terms; term < open->terms + open->count; term++) {
        if (monomial_degree(term) != 1 ||
            newest_datum(symbol_numbered(open->sizes, term->symbols[0])->self) != newest)
            continue;
        struct size rest, coefficient = polynomial_coefficient(zero, term->symbols[0], &rest);
        if (!size_is(coefficient, 1) && !size_is(coefficient, -1))
            continue;
        rest = size_mul(rest, -coefficient.literal);
        if (!best || negative_terms(rest) < negative_terms(*solution)) {
            best = symbol_numbered(open->sizes, term->symbols[0]);
            *solution = rest;
        }
    }
    if (!best) {
        best = newest ? newest : symbol_numbered(open->sizes, open->terms[0].symbols[0]);
        *solution = SIZE(best->example);
    }
    return best;
}

static void replace_a_symbol(struct size zero)
{
    struct sizes *sizes = zero.open->sizes;
    struct size solution;
    struct symbol *symbol = solve(reduced(zero), &solution);
    list_push(sizes->arena, &sizes->zeros, size_sub(symbol->self, solution));
    symbol->replacement = solution;
    symbol->is_replaced = true;
    forget_demands_on(symbol);
    *(size_has_data(symbol->self) ? &sizes->is_outdated : &sizes->is_stale) = true;
}

// In a pass that is outdated, nodes may still hold what has been replaced.
static bool holds_replaced(struct size size)
{
    const struct sizes *sizes = size.open->sizes;
    if (sizes->is_outdated)
        list_each (symbol, &sizes->symbols)
            if ((*symbol)->is_replaced && size_holds(size, *symbol))
                return true;
    return false;
}

bool(decide_equal)(struct size a, struct size b)
{
    bool holds = size_example(a) == size_example(b);
    if (size_is(a, b) || size_below(a, b) || size_below(b, a))
        return holds;
    struct size difference = size_sub(a, b);
    struct sizes *sizes = difference.open->sizes;
    if (sizes->is_stale || holds_replaced(difference))
        return holds;
    if (holds) {
        // A replacement lasts, and earlier operators have yet to accept a guess that was mended.
        if (!sizes->is_mended || !size_has_data(difference))
            replace_a_symbol(difference);
        return true;
    }
    note_doubt(difference, true);
    size_values *nonzeros = sizes->premises ? &sizes->premises->nonzeros : &sizes->nonzeros;
    list_each (known, nonzeros)
        if (size_is(*known, difference))
            return false;
    list_push(sizes->arena, nonzeros, difference);
    return false;
}

int64_t decide_value(struct size size)
{
    if (size_has_data(size))
        size.open->sizes->fixes_data = true;
    decide_equal(size, size_example(size));
    return size_example(size);
}

void start_again(struct sizes *sizes)
{
    list_each (core, &sizes->bounded)
        (*core)->known = (*core)->required = UNBOUNDED;
    sizes->bounded.count = sizes->nonzeros.count = 0;
    sizes->range_version++;
    sizes->is_stale = sizes->is_outdated = sizes->is_mended = false;
    sizes->pass++;
    sizes->serials = 0;
    list_each (symbol, &sizes->symbols) {
        (*symbol)->datum.serial = 0;
        (*symbol)->datum.place = -1;
    }
}

static void add_range(struct arena *arena, condition_list *list, struct polynomial *core,
                      struct range range)
{
    struct size size = {0, core};
    if (range.least > -INT64_MAX)
        list_push(arena, list,
                  (struct condition){size_sub(size, range.least), SIZE_IS_NOT_NEGATIVE});
    if (range.most < INT64_MAX)
        list_push(arena, list,
                  (struct condition){size_sub(range.most, size), SIZE_IS_NOT_NEGATIVE});
}

// An equation holds wherever its sizes exist, since one of them has been replaced everywhere.
static bool belongs_to(struct size zero, const struct premises *premises)
{
    const struct symbol *newest = newest_datum(zero);
    return newest ? newest->datum.serial && newest->datum.premises == premises : !premises;
}

// The first are those that most often tell plans apart.
condition_list list_conditions(struct arena *arena, const struct sizes *sizes,
                               const struct premises *premises)
{
    condition_list list = {0};
    list_each (size, &sizes->zeros)
        if (belongs_to(*size, premises))
            list_push(arena, &list, (struct condition){*size, SIZE_IS_ZERO});
    if (premises) {
        list_each (narrowing, &premises->narrowings)
            if (narrowing->is_required)
                add_range(arena, &list, narrowing->core, narrowing->range);
    } else {
        list_each (core, &sizes->bounded)
            add_range(arena, &list, *core, (*core)->required);
    }
    list_each (size, premises ? &premises->nonzeros : &sizes->nonzeros)
        list_push(arena, &list, (struct condition){*size, SIZE_IS_NOT_ZERO});
    return list;
}
