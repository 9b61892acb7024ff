#include "graph/sizes/conditions.h"

#include "graph/sizes/polynomial.h"

enum { FIRST_BOUND = 1 << 16, BOUND_RATIO = 16 };

bool(decide_at_most)(struct size a, struct size b)
{
    bool holds = size_example(a) <= size_example(b);
    if (holds ? size_at_most(a, b) : size_below(b, a))
        return holds;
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
// the new tokens'. Where none will do, it gives one its example.
static struct symbol *solve(struct size zero, struct size *solution)
{
    const struct polynomial *open = zero.open;
    struct symbol *best = NULL;
    for (const struct monomial *term = open->terms; term < open->terms + open->count; term++) {
        if (monomial_degree(term) != 1)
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
        best = symbol_numbered(open->sizes, open->terms[0].symbols[0]);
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
    symbol->is_replaced = sizes->is_stale = true;
}

bool(decide_equal)(struct size a, struct size b)
{
    bool holds = size_example(a) == size_example(b);
    if (size_is(a, b) || size_below(a, b) || size_below(b, a))
        return holds;
    struct size difference = size_sub(a, b);
    struct sizes *sizes = difference.open->sizes;
    if (sizes->is_stale)
        return holds;
    if (holds) {
        replace_a_symbol(difference);
        return true;
    }
    list_each (known, &sizes->nonzeros)
        if (size_is(*known, difference))
            return false;
    list_push(sizes->arena, &sizes->nonzeros, difference);
    return false;
}

int64_t decide_value(struct size size)
{
    decide_equal(size, size_example(size));
    return size_example(size);
}

void start_again(struct sizes *sizes)
{
    list_each (core, &sizes->bounded)
        (*core)->known = (*core)->required = UNBOUNDED;
    sizes->bounded.count = sizes->nonzeros.count = 0;
    sizes->range_version++;
    sizes->is_stale = false;
}
