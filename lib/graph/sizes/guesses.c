#include "graph/sizes/guesses.h"

#include "base/util.h"
#include "graph/sizes/data.h"

#include <string.h>

enum { MOST_MENDS = 8, FURTHEST_GUESS = 512 };
// Of a random walk. One move in `NOISE` is to any value below `SMALL`.
enum { MOST_WALKS = 32, MOVES_A_WALK = 32, NOISE = 8, SMALL = 9 };

struct search {
    struct sizes *sizes;
    struct demand demand; // the new one
    int most_mends;
    bool skips_inner; // the earlier demands of branches and bodies, which a run may never enter
    int64_t *start, *point;
    uint64_t random;
};

static bool is_met(struct demand demand, const int64_t *point)
{
    list_each (doubt, &demand.doubts) {
        int64_t value = size_at_same_point(doubt->size, point);
        if (doubt->wants_zero ? value == 0 : value >= 0)
            return true;
    }
    return false;
}

static const struct demand *first_unmet(const struct search *search)
{
    search->sizes->walk++;
    if (!is_met(search->demand, search->point))
        return &search->demand;
    list_each (demand, &search->sizes->demands)
        if (!(demand->is_inner && search->skips_inner) && !is_met(*demand, search->point))
            return demand;
    return NULL;
}

static bool may_change(const struct search *search, const struct symbol *symbol)
{
    return symbol->kind == SYMBOL_DATUM && !symbol->datum.is_measured && !symbol->is_replaced &&
           symbol->datum.mends < search->most_mends;
}

static bool settles(struct search *search, const struct symbol *symbol, struct doubt doubt,
                    int64_t value)
{
    if (value < symbol->datum.range.least || value > symbol->datum.range.most)
        return false;
    search->point[symbol->number] = value;
    int64_t result = size_at(doubt.size, search->point);
    return (doubt.wants_zero ? result == 0 : result >= 0) && !first_unmet(search);
}

// Where a straight line would have it, and then the nearest.
static bool scan_datum(struct search *search, const struct symbol *symbol, struct doubt doubt)
{
    int64_t example = symbol->example, here = size_example(doubt.size);
    search->point[symbol->number] = saturating_add(example, 1);
    int64_t slope = saturating_add(size_at(doubt.size, search->point), -here);
    if (slope && settles(search, symbol, doubt, saturating_add(example, -(here / slope))))
        return true;
    for (int64_t step = 1; step < 2 * FURTHEST_GUESS; step++)
        if (settles(search, symbol, doubt,
                    saturating_add(example, step % 2 ? (step + 1) / 2 : -step / 2)))
            return true;
    search->point[symbol->number] = example;
    return false;
}

// The least change, since a guess is also what schedules go by.
static bool change_one(struct search *search)
{
    struct doubt doubt = search->demand.doubts.items[0];
    for (int number = search->sizes->symbols.count; number > 0; number--) {
        const struct symbol *symbol = symbol_numbered(search->sizes, number);
        if (may_change(search, symbol) && size_holds(doubt.size, symbol) &&
            scan_datum(search, symbol, doubt))
            return true;
    }
    return false;
}

// The same in every lowering, so that a model always gets the same plan.
static int draw_below(struct search *search, int count)
{
    search->random = search->random * 6364136223846793005U + 1442695040888963407U;
    return (int)((search->random >> 33) % (uint64_t)count);
}

static const struct symbol *draw_symbol(struct search *search, const struct polynomial *open)
{
    const struct symbol *drawn = NULL;
    int seen = 0;
    for (const struct monomial *term = open->terms; term < open->terms + open->count; term++)
        for (int i = 0; i < monomial_degree(term); i++) {
            const struct symbol *symbol = symbol_numbered(open->sizes, term->symbols[i]);
            if (size_has_data(symbol->self) && draw_below(search, ++seen) == 0)
                drawn = symbol;
        }
    return drawn;
}

// The symbol's value that brings the size to the target, or just past it.
static int64_t value_for(struct search *search, struct size size, const struct symbol *symbol,
                         int64_t target)
{
    struct size rest, coefficient = polynomial_coefficient(size, symbol->number, &rest);
    int64_t slope = size_at_same_point(coefficient, search->point);
    int64_t gap = saturating_add(target, -size_at_same_point(size, search->point));
    if (slope == 0 || draw_below(search, NOISE) == 0)
        return draw_below(search, SMALL);
    int64_t step = gap / slope + (gap % slope == 0 ? 0 : (gap < 0) == (slope < 0) ? 1 : -1);
    return saturating_add(size_at_same_point(symbol->self, search->point), step);
}

// Passes the target down one path of the expression, to the datum at its end. That may not suffice:
// a minimum rises only once both its operands have.
static void move_towards(struct search *search, struct size size, int64_t target)
{
    const struct symbol *symbol = draw_symbol(search, size.open);
    struct range range =
        symbol->kind == SYMBOL_DATUM ? symbol->datum.range : size_range(symbol->self);
    int64_t value = min64(max64(value_for(search, size, symbol, target), range.least), range.most);
    if (may_change(search, symbol))
        search->point[symbol->number] = value;
    if (symbol->kind == SYMBOL_DATUM)
        return;
    bool takes_a = !size_has_data(symbol->b) || (size_has_data(symbol->a) && draw_below(search, 2));
    int64_t other = size_at_same_point(takes_a ? symbol->b : symbol->a, search->point);
    if (symbol->kind == SYMBOL_QUOTIENT)
        value = takes_a ? saturating_mul(value, other) : other / max64(value, 1);
    else if (symbol->kind == SYMBOL_PRODUCT)
        value /= max64(other, 1);
    move_towards(search, takes_a ? symbol->a : symbol->b, value);
}

static bool change_several(struct search *search)
{
    size_t bytes = ((size_t)search->sizes->symbols.count + 1) * sizeof *search->point;
    for (int move = 0; move < MOST_WALKS * MOVES_A_WALK; move++) {
        if (move % MOVES_A_WALK == 0)
            memcpy(search->point, search->start, bytes);
        const struct demand *unmet = first_unmet(search);
        if (!unmet)
            return true;
        move_towards(search, unmet->doubts.items[draw_below(search, unmet->doubts.count)].size, 0);
    }
    return false;
}

// An equation would hold outside the branch that wants it too.
static bool may_demand(const struct sizes *sizes, struct doubt doubt)
{
    return !doubt.wants_zero || newest_datum(doubt.size)->datum.premises == sizes->premises;
}

// False if there is nothing to look for.
static bool begin_search(struct search *search, const doubt_list *doubts, int most_mends)
{
    struct sizes *sizes = search->sizes;
    search->most_mends = most_mends;
    search->demand.is_inner = sizes->premises;
    list_each (doubt, doubts)
        if (may_demand(sizes, *doubt))
            list_push(sizes->arena, &search->demand.doubts, *doubt);
    if (!search->demand.doubts.count)
        return false;
    search->start = example_point(sizes);
    search->point = example_point(sizes);
    return true;
}

static void take_point(const struct search *search)
{
    struct sizes *sizes = search->sizes;
    list_each (item, &sizes->symbols) {
        struct symbol *symbol = *item;
        if (search->point[symbol->number] == search->start[symbol->number])
            continue;
        symbol->datum.mends++;
        symbol->datum.typical = search->point[symbol->number];
        set_example(symbol, symbol->datum.typical);
        sizes->is_outdated = sizes->is_mended = true;
    }
}

static bool holds_symbol(struct demand demand, const struct symbol *symbol)
{
    list_each (doubt, &demand.doubts)
        if (size_holds(doubt->size, symbol))
            return true;
    return false;
}

// Those on the symbol; or for NULL, the inner ones.
static void forget_demands(struct sizes *sizes, const struct symbol *symbol)
{
    int kept = 0;
    list_each (demand, &sizes->demands)
        if (!(symbol ? holds_symbol(*demand, symbol) : demand->is_inner))
            sizes->demands.items[kept++] = *demand;
    sizes->demands.count = kept;
}

void forget_demands_on(const struct symbol *symbol)
{
    if (size_has_data(symbol->self))
        forget_demands(symbol->self.open->sizes, symbol);
}

bool mend_guesses(struct sizes *sizes)
{
    struct search search = {.sizes = sizes};
    if (!begin_search(&search, &sizes->doubts, MOST_MENDS))
        return false;
    if (!change_one(&search) && !change_several(&search)) {
        search.skips_inner = true;
        if (sizes->premises || !change_several(&search))
            return false;
        forget_demands(sizes, NULL);
    }
    list_push(sizes->arena, &sizes->demands, search.demand);
    take_point(&search);
    return sizes->is_mended;
}

void restate_doubts(struct size size)
{
    if (!size_has_data(size))
        return;
    struct sizes *sizes = size.open->sizes;
    sizes->doubts.count = 0;
    list_push(sizes->arena, &sizes->doubts, (struct doubt){size, false});
}

static void wish(struct sizes *sizes, const doubt_list *doubts, int most_mends)
{
    struct search search = {.sizes = sizes};
    if (begin_search(&search, doubts, most_mends) && change_one(&search))
        take_point(&search);
}

void improve_guess(struct sizes *sizes)
{
    wish(sizes, &sizes->doubts, MOST_MENDS);
}

void wish_at_least(struct size size, int64_t least)
{
    struct doubt doubt = {size_sub(size, least), false};
    if (size_has_data(size) && size_example(size) < least)
        wish(size.open->sizes, &(doubt_list){.items = &doubt, .count = 1}, 1);
}

void limit_guess(struct symbol *symbol, struct size most)
{
    if (symbol->example <= size_example(most))
        return;
    struct sizes *sizes = symbol->self.open->sizes;
    struct demand demand = {0};
    set_example(symbol, size_example(most));
    list_push(sizes->arena, &demand.doubts, (struct doubt){size_sub(most, symbol->self), false});
    if (!symbol->is_replaced)
        list_push(sizes->arena, &sizes->demands, demand);
}
