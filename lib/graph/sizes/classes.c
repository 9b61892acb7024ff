#include "graph/sizes/classes.h"

#include "base/util.h"
#include "graph/sizes/conditions.h"

#include <math.h>

enum { FIRST_RANGE = 4096, FIRST_SAMPLES = 1 << 20, RANGE_RATIO = 16, FIRST_VOLUME = 8 };

int64_t ordinary_size(enum dimension_role role)
{
    static const int64_t sizes[] = {
        [ROLE_BATCH] = 4,       [ROLE_IMAGES] = 1,  [ROLE_LENGTH] = 64,  [ROLE_SIDE] = 512,
        [ROLE_SAMPLES] = 64000, [ROLE_CACHE] = 128, [ROLE_CONTEXT] = 192};
    return sizes[role];
}

// These grow from run to run, and only attention's loop runs along them.
static bool is_attended(enum dimension_role role)
{
    return role == ROLE_CACHE || role == ROLE_CONTEXT;
}

// A single image has as many rows as a batch of smaller ones.
bool is_special_size(enum dimension_role role, int64_t size)
{
    return size == 0 || (size == 1 && !is_attended(role) && role != ROLE_IMAGES);
}

static bool is_free(const struct symbol *symbol)
{
    return symbol->kind == SYMBOL_DIMENSION && !symbol->is_replaced;
}

static void decide_range(struct symbol *symbol)
{
    struct dimension *dimension = &symbol->dimension;
    int64_t first = dimension->role == ROLE_SAMPLES ? FIRST_SAMPLES : FIRST_RANGE;
    int64_t least = is_special_size(dimension->role, 1) ? 2 : 1, most = first;
    for (; most < dimension->example && most <= INT32_MAX; most *= RANGE_RATIO)
        least = most + 1;
    dimension->typical = most == first ? ordinary_size(dimension->role) : most / 4;
    decide_at_most(least, symbol->self);
    decide_at_most(symbol->self, min64(most, INT32_MAX));
}

void decide_ranges(struct sizes *sizes)
{
    list_each (symbol, &sizes->symbols)
        if (is_free(*symbol))
            decide_range(*symbol);
    // One that has become a multiple of its own quotient still bounds that.
    list_each (symbol, &sizes->symbols)
        if ((*symbol)->kind == SYMBOL_DIMENSION && size_most(symbol_size(*symbol)) == INT64_MAX)
            decide_range(*symbol);
    sizes->typical_version++;
}

static bool counts_in_volume(const struct symbol *symbol)
{
    return is_free(symbol) && !is_attended(symbol->dimension.role);
}

static bool is_scaled(const struct symbol *symbol)
{
    return counts_in_volume(symbol) && symbol->dimension.role != ROLE_IMAGES;
}

void decide_volume(struct sizes *sizes, int ratio)
{
    struct size volume = SIZE(1);
    double typical = 1;
    int count = 0;
    for (int i = 0; i < sizes->symbols.count; i++) {
        const struct symbol *symbol = sizes->symbols.items[i];
        if (counts_in_volume(symbol)) {
            volume = size_mul(volume, symbol->self);
            typical *= (double)ordinary_size(symbol->dimension.role);
            count += is_scaled(symbol);
        }
    }
    // The product of many dimensions is no tensor's size.
    if (count == 0 || count > 3)
        return;
    int64_t most = FIRST_VOLUME;
    while (most < INT32_MAX && !decide_at_most(volume, most))
        most *= ratio;
    // Near the top: a schedule for larger work costs smaller work little, but not the reverse.
    double scale = pow(0.75 * (double)most / typical, 1.0 / count);
    list_each (symbol, &sizes->symbols) {
        struct dimension *dimension = &(*symbol)->dimension;
        if (is_scaled(*symbol))
            dimension->typical = max64(llround(scale * (double)ordinary_size(dimension->role)), 2);
    }
    sizes->typical_version++;
}

struct typical_values begin_ordinary(struct sizes *sizes)
{
    struct typical_values before = {arena_new(sizes->arena, int64_t, (size_t)sizes->symbols.count)};
    for (int i = 0; i < sizes->symbols.count; i++) {
        struct dimension *dimension = &sizes->symbols.items[i]->dimension;
        before.of[i] = dimension->typical;
        dimension->typical = dimension->role == ROLE_BATCH ? 1 : ordinary_size(dimension->role);
    }
    sizes->typical_version++;
    return before;
}

void end_ordinary(struct sizes *sizes, struct typical_values before)
{
    for (int i = 0; i < sizes->symbols.count; i++)
        if (sizes->symbols.items[i]->kind == SYMBOL_DIMENSION)
            sizes->symbols.items[i]->dimension.typical = before.of[i];
    sizes->typical_version++;
}
