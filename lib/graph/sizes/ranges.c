// Bounds on open sizes, from those of the dimensions and from the conditions so far.
#include "base/util.h"
#include "graph/sizes/polynomial.h"

// A bound that has saturated stays so.
static int64_t add_bounds(int64_t a, int64_t b, int64_t none)
{
    return a == none || b == none ? none : saturating_add(a, b);
}

static struct range range_sum(struct range a, struct range b)
{
    return (struct range){add_bounds(a.least, b.least, -INT64_MAX),
                          add_bounds(a.most, b.most, INT64_MAX)};
}

static struct range range_product(struct range a, struct range b)
{
    const int64_t corners[] = {saturating_mul(a.least, b.least), saturating_mul(a.least, b.most),
                               saturating_mul(a.most, b.least), saturating_mul(a.most, b.most)};
    return (struct range){min64(min64(corners[0], corners[1]), min64(corners[2], corners[3])),
                          max64(max64(corners[0], corners[1]), max64(corners[2], corners[3]))};
}

static int64_t divide_bound(int64_t bound, int64_t divisor)
{
    return bound == INT64_MAX || bound == -INT64_MAX ? bound : floor_div(bound, max64(divisor, 1));
}

static struct range common_part(struct range a, struct range b)
{
    return (struct range){max64(a.least, b.least), min64(a.most, b.most)};
}

static struct range range_of_operation(const struct symbol *symbol)
{
    if (symbol->kind == SYMBOL_DIMENSION)
        return (struct range){0, INT64_MAX};
    if (symbol->kind == SYMBOL_DATUM)
        return symbol->datum.range;
    struct range a = size_range(symbol->a), b = size_range(symbol->b);
    if (symbol->kind == SYMBOL_PRODUCT)
        return range_product(a, b);
    if (symbol->kind == SYMBOL_QUOTIENT)
        return (struct range){divide_bound(a.least, a.least < 0 ? b.least : b.most),
                              divide_bound(a.most, a.most < 0 ? b.most : b.least)};
    if (symbol->kind == SYMBOL_MIN)
        return (struct range){min64(a.least, b.least), min64(a.most, b.most)};
    return (struct range){max64(a.least, b.least), max64(a.most, b.most)};
}

static struct range range_of_symbol(const struct sizes *sizes, int number)
{
    return size_range(symbol_numbered(sizes, number)->self);
}

static struct range term_by_term(const struct polynomial *open)
{
    struct range sum = {0, 0};
    for (const struct monomial *term = open->terms; term < open->terms + open->count; term++) {
        struct range product = {term->factor, term->factor};
        for (int i = 0; i < monomial_degree(term); i++)
            product = range_product(product, range_of_symbol(open->sizes, term->symbols[i]));
        sum = range_sum(sum, product);
    }
    return sum;
}

static bool is_bounded(int64_t bound)
{
    return bound > -INT32_MAX && bound <= INT32_MAX;
}

// Terms that cancel, as in b * n - n, need more than their own ranges. Where the size only rises or
// only falls with a symbol, its bounds lie at that symbol's.
static struct range at_ends_of_symbol(struct size size)
{
    const struct polynomial *open = size.open;
    const struct monomial *term = open->terms, *end = term + open->count;
    while (term < end && monomial_degree(term) < 2)
        term++;
    if (term == end)
        return UNBOUNDED;
    struct size rest, coefficient = polynomial_coefficient(size, term->symbols[0], &rest);
    struct range slope = size_range(coefficient), range = UNBOUNDED;
    struct range ends = range_of_symbol(open->sizes, term->symbols[0]);
    if (slope.least < 0 && slope.most > 0)
        return range;
    int64_t low = slope.least >= 0 ? ends.least : ends.most;
    int64_t high = slope.least >= 0 ? ends.most : ends.least;
    bool was_too_large = open->sizes->is_too_large;
    if (is_bounded(low))
        range.least = size_range(polynomial_sum(rest, low, coefficient)).least;
    if (is_bounded(high))
        range.most = size_range(polynomial_sum(rest, high, coefficient)).most;
    range = open->sizes->is_too_large ? UNBOUNDED : range;
    open->sizes->is_too_large = was_too_large;
    return range;
}

static bool has_negative_term(const struct polynomial *open)
{
    for (int i = 0; i < open->count; i++)
        if (open->terms[i].factor < 0)
            return true;
    return false;
}

static struct range range_of_core(struct size core)
{
    const struct polynomial *open = core.open;
    if (open->count == 1 && monomial_degree(open->terms) == 1)
        return range_of_operation(symbol_numbered(open->sizes, open->terms->symbols[0]));
    return common_part(term_by_term(open),
                       has_negative_term(open) ? at_ends_of_symbol(core) : UNBOUNDED);
}

struct range size_range(struct size size)
{
    struct polynomial *open = size.open;
    if (!open)
        return (struct range){size.literal, size.literal};
    if (open->range_version == open->sizes->range_version)
        return open->range;
    struct scaled scaled = size_as_scaled(size);
    if (scaled.core.open == open)
        open->range = common_part(open->known, range_of_core(size));
    else
        open->range = range_sum(
            range_product(size_range(scaled.core), (struct range){scaled.scale, scaled.scale}),
            (struct range){scaled.offset, scaled.offset});
    open->range_version = open->sizes->range_version;
    return open->range;
}

// What `scale * core + offset` being in a range says of the core.
static struct range range_for_core(struct scaled scaled, struct range range)
{
    range = range_sum(range, (struct range){-scaled.offset, -scaled.offset});
    if (scaled.scale < 0)
        range = (struct range){-range.most, -range.least};
    int64_t scale = scaled.scale < 0 ? -scaled.scale : scaled.scale;
    return (struct range){-divide_bound(-range.least, scale), divide_bound(range.most, scale)};
}

void narrow_range(struct size size, struct range range, bool is_required)
{
    if (!size.open)
        return;
    struct scaled scaled = size_as_scaled(size);
    struct polynomial *core = scaled.core.open;
    struct range before = size_range(scaled.core), news = range_for_core(scaled, range);
    if (news.least <= before.least)
        news.least = -INT64_MAX;
    if (news.most >= before.most)
        news.most = INT64_MAX;
    if (news.least == -INT64_MAX && news.most == INT64_MAX)
        return;
    struct sizes *sizes = core->sizes;
    if (sizes->premises)
        list_push(sizes->arena, &sizes->premises->narrowings,
                  (struct narrowing){core, news, core->known, is_required});
    else if (core->known.least == -INT64_MAX && core->known.most == INT64_MAX)
        list_push(sizes->arena, &sizes->bounded, core);
    core->known = common_part(core->known, news);
    if (is_required && !sizes->premises)
        core->required = common_part(core->required, news);
    sizes->range_version++;
}

void enter_premises(struct sizes *sizes, struct premises *premises)
{
    premises->outer = sizes->premises;
    sizes->premises = premises;
    list_each (narrowing, &premises->narrowings) {
        narrowing->before = narrowing->core->known;
        narrowing->core->known = common_part(narrowing->before, narrowing->range);
    }
    sizes->range_version++;
}

void leave_premises(struct sizes *sizes)
{
    const struct premises *premises = sizes->premises;
    for (int i = premises->narrowings.count - 1; i >= 0; i--)
        premises->narrowings.items[i].core->known = premises->narrowings.items[i].before;
    sizes->premises = premises->outer;
    sizes->range_version++;
}

int64_t size_least(struct size size)
{
    return size_range(size).least;
}

// Kernels are written for extents that can have an element, and an empty launch is skipped.
int64_t size_most(struct size size)
{
    int64_t most = size_range(size).most;
    return most == 0 && size_has_data(size) ? 1 : most;
}

struct size size_within(struct size size, int64_t least, int64_t most)
{
    narrow_range(size, (struct range){least, most}, false);
    return size;
}
