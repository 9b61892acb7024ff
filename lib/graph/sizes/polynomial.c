// Makes, interns and evaluates polynomials.
#include "graph/sizes/polynomial.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

// A longer product stays one symbol.
enum { MAX_PRODUCT_TERMS = 256 };

int64_t saturating_add(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? -INT64_MAX : INT64_MAX) : sum;
}

int64_t saturating_mul(int64_t a, int64_t b)
{
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product) || product == INT64_MIN)
        return (a < 0) != (b < 0) ? -INT64_MAX : INT64_MAX;
    return product;
}

struct sizes *sizes_new(struct arena *arena)
{
    struct sizes *sizes = arena_new(arena, struct sizes, 1);
    sizes->arena = sizes->polynomials.arena = sizes->operations.arena = arena;
    sizes->data.arena = sizes->measured.arena = arena;
    sizes->range_version = sizes->typical_version = sizes->pass = 1;
    return sizes;
}

static uint64_t mixed(uint64_t a, uint64_t b)
{
    uint64_t x = (a ^ a >> 31) * 0x9e3779b97f4a7c15U + b;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    return x ^ x >> 27;
}

static int64_t apply(int kind, int64_t a, int64_t b)
{
    if (kind == SYMBOL_PRODUCT)
        return saturating_mul(a, b);
    if (kind == SYMBOL_QUOTIENT)
        return b > 0 ? floor_div(a, b) : 0;
    return kind == SYMBOL_MIN ? min64(a, b) : max64(a, b);
}

static int64_t example_of(const struct symbol *symbol, const void *context)
{
    (void)context;
    return symbol->example;
}

static int64_t evaluate(const struct polynomial *polynomial,
                        int64_t (*value_of)(const struct symbol *, const void *),
                        const void *context)
{
    int64_t sum = 0;
    for (int i = 0; i < polynomial->count; i++) {
        const struct monomial *term = &polynomial->terms[i];
        int64_t product = term->factor;
        for (int j = 0; j < monomial_degree(term); j++)
            product = saturating_mul(
                product, value_of(symbol_numbered(polynomial->sizes, term->symbols[j]), context));
        sum = saturating_add(sum, product);
    }
    return sum;
}

int64_t size_example(struct size size)
{
    return size.open ? size.open->example : size.literal;
}

static int64_t raw_typical(struct size size);

static int64_t typical_of(const struct symbol *symbol, const void *context)
{
    (void)context;
    if (symbol->kind == SYMBOL_DATUM)
        return symbol->datum.typical;
    return symbol->kind == SYMBOL_DIMENSION
               ? symbol->dimension.typical
               : apply(symbol->kind, raw_typical(symbol->a), raw_typical(symbol->b));
}

static int64_t raw_typical(struct size size)
{
    struct polynomial *open = size.open;
    if (open && open->typical_version != open->sizes->typical_version) {
        open->typical = evaluate(open, typical_of, NULL);
        open->typical_version = open->sizes->typical_version;
    }
    return open ? open->typical : size.literal;
}

// The model need not accept its typical sizes, so they are held to what an extent can be.
int64_t size_typical(struct size size)
{
    return size.open ? min64(max64(raw_typical(size), 1), INT32_MAX) : size.literal;
}

int64_t *example_point(const struct sizes *sizes)
{
    int64_t *point = arena_new(sizes->arena, int64_t, (size_t)sizes->symbols.count + 1);
    list_each (symbol, &sizes->symbols)
        point[(*symbol)->number] = (*symbol)->example;
    return point;
}

// Expressions share their parts, so a walk takes each only once.
static bool is_new_to_walk(struct polynomial *open)
{
    bool is_new = open->walk != open->sizes->walk;
    open->walk = open->sizes->walk;
    return is_new;
}

static int64_t value_at(const struct symbol *symbol, const void *context)
{
    const int64_t *point = context;
    return symbol->kind == SYMBOL_DIMENSION || symbol->kind == SYMBOL_DATUM
               ? point[symbol->number]
               : apply(symbol->kind, size_at_same_point(symbol->a, point),
                       size_at_same_point(symbol->b, point));
}

int64_t size_at_same_point(struct size size, const int64_t *point)
{
    if (size.open && is_new_to_walk(size.open))
        size.open->walked = evaluate(size.open, value_at, point);
    return size.open ? size.open->walked : size.literal;
}

int64_t size_at(struct size size, const int64_t *point)
{
    if (size.open)
        size.open->sizes->walk++;
    return size_at_same_point(size, point);
}

static bool walk_to_symbol(struct size size, const struct symbol *symbol)
{
    if (!size.open || !is_new_to_walk(size.open))
        return false;
    for (int i = 0; i < size.open->count; i++)
        for (int j = 0; j < monomial_degree(&size.open->terms[i]); j++) {
            const struct symbol *own =
                symbol_numbered(size.open->sizes, size.open->terms[i].symbols[j]);
            if (own == symbol || walk_to_symbol(own->a, symbol) || walk_to_symbol(own->b, symbol))
                return true;
        }
    return false;
}

bool size_holds(struct size size, const struct symbol *symbol)
{
    if (size.open)
        size.open->sizes->walk++;
    return walk_to_symbol(size, symbol);
}

// Below any literal that a node holds.
int64_t size_word(struct size size)
{
    return size.open ? INT64_MIN + (int64_t)(size.open->digest >> 2) : size.literal;
}

// It does not depend on the order in which the symbols were made.
static uint64_t digest_of_terms(const struct polynomial *polynomial)
{
    uint64_t digest = 0;
    for (int i = 0; i < polynomial->count; i++) {
        const struct monomial *term = &polynomial->terms[i];
        uint64_t symbols = 0;
        for (int j = 0; j < monomial_degree(term); j++)
            symbols += symbol_numbered(polynomial->sizes, term->symbols[j])->digest;
        digest += mixed(symbols, (uint64_t)term->factor);
    }
    return digest;
}

static int by_falling_symbols(const void *first, const void *second)
{
    const struct monomial *a = first, *b = second;
    for (int i = 0; i < MAX_DEGREE; i++)
        if (a->symbols[i] != b->symbols[i])
            return b->symbols[i] - a->symbols[i];
    return 0;
}

static int merge_terms(struct sizes *sizes)
{
    struct monomial *terms = sizes->scratch.items;
    int count = 0;
    if (sizes->scratch.count)
        qsort(terms, (size_t)sizes->scratch.count, sizeof *terms, by_falling_symbols);
    list_each (term, &sizes->scratch) {
        if (count && by_falling_symbols(&terms[count - 1], term) == 0)
            terms[count - 1].factor = saturating_add(terms[count - 1].factor, term->factor);
        else
            terms[count++] = *term;
        int64_t factor = terms[count - 1].factor;
        sizes->is_too_large |= factor == INT64_MAX || factor <= -INT64_MAX;
        count -= factor == 0;
    }
    sizes->scratch.count = 0;
    return count;
}

static bool holds_data(const struct polynomial *open)
{
    for (const struct monomial *term = open->terms; term < open->terms + open->count; term++)
        for (int i = 0; i < monomial_degree(term); i++) {
            const struct symbol *symbol = symbol_numbered(open->sizes, term->symbols[i]);
            if (symbol->kind == SYMBOL_DATUM || size_has_data(symbol->a) ||
                size_has_data(symbol->b))
                return true;
        }
    return false;
}

bool size_has_data(struct size size)
{
    return size.open && size.open->has_data;
}

// The sum of the scratch terms, which it takes.
static struct size intern(struct sizes *sizes)
{
    int count = merge_terms(sizes);
    const struct monomial *terms = sizes->scratch.items;
    if (count == 0 || !terms->symbols[0])
        return SIZE(count ? terms->factor : 0);
    size_t bytes = (size_t)count * sizeof *terms;
    struct polynomial *open = table_get(&sizes->polynomials, terms, bytes);
    if (!open) {
        open = arena_new(sizes->arena, struct polynomial, 1);
        *open = (struct polynomial){sizes, count, arena_copy(sizes->arena, terms, bytes),
                                    .known = UNBOUNDED, .required = UNBOUNDED};
        open->example = evaluate(open, example_of, NULL);
        open->digest = digest_of_terms(open);
        open->has_data = holds_data(open);
        if (open->has_data)
            list_push(sizes->arena, &sizes->with_data, open);
        table_put(&sizes->polynomials, terms, bytes, open);
    }
    return (struct size){0, open};
}

static int term_count(struct size size)
{
    return size.open ? size.open->count : 1;
}

static struct monomial term_of(struct size size, int number)
{
    return size.open ? size.open->terms[number] : (struct monomial){.factor = size.literal};
}

static struct sizes *sizes_of(struct size a, struct size b)
{
    return (a.open ? a.open : b.open)->sizes;
}

static void add_terms(struct sizes *sizes, struct size size, int64_t factor)
{
    for (int i = 0; i < term_count(size); i++) {
        struct monomial term = term_of(size, i);
        term.factor = saturating_mul(term.factor, factor);
        list_push(sizes->arena, &sizes->scratch, term);
    }
}

struct size polynomial_sum(struct size a, int64_t factor, struct size b)
{
    if (!a.open && !b.open)
        return SIZE(saturating_add(a.literal, saturating_mul(factor, b.literal)));
    // Strides and counts are mostly built by adding 0 and multiplying by 1.
    if (factor == 0 || size_is(b, 0))
        return a;
    if (factor == 1 && size_is(a, 0))
        return b;
    struct sizes *sizes = sizes_of(a, b);
    add_terms(sizes, a, 1);
    add_terms(sizes, b, factor);
    return intern(sizes);
}

static int degree_of(struct size size)
{
    int degree = 0;
    for (int i = 0; size.open && i < size.open->count; i++)
        degree = (int)max64(degree, monomial_degree(&size.open->terms[i]));
    return degree;
}

static struct monomial monomial_product(struct monomial a, struct monomial b)
{
    struct monomial product = {.factor = saturating_mul(a.factor, b.factor)};
    for (int at = 0, i = 0, j = 0; at < MAX_DEGREE && (a.symbols[i] || b.symbols[j]); at++)
        product.symbols[at] = a.symbols[i] >= b.symbols[j] ? a.symbols[i++] : b.symbols[j++];
    return product;
}

struct size polynomial_product(struct size a, struct size b)
{
    if (!a.open || !b.open)
        return polynomial_sum(SIZE(0), a.open ? b.literal : a.literal, a.open ? a : b);
    if (a.open->count * b.open->count > MAX_PRODUCT_TERMS ||
        degree_of(a) + degree_of(b) > MAX_DEGREE)
        return operation_symbol(SYMBOL_PRODUCT, a, b);
    struct sizes *sizes = a.open->sizes;
    for (int i = 0; i < a.open->count; i++)
        for (int j = 0; j < b.open->count; j++)
            list_push(sizes->arena, &sizes->scratch,
                      monomial_product(a.open->terms[i], b.open->terms[j]));
    return intern(sizes);
}

static bool divide_monomial(struct monomial a, struct monomial b, struct monomial *quotient)
{
    *quotient = (struct monomial){.factor = a.factor / b.factor};
    int matched = 0, needed = monomial_degree(&b);
    for (int i = 0, kept = 0; i < monomial_degree(&a); i++) {
        if (matched < needed && a.symbols[i] == b.symbols[matched])
            matched++;
        else
            quotient->symbols[kept++] = a.symbols[i];
    }
    return a.factor != 0 && a.factor % b.factor == 0 && matched == needed;
}

static struct size size_of_term(struct sizes *sizes, struct monomial term)
{
    list_push(sizes->arena, &sizes->scratch, term);
    return intern(sizes);
}

struct size polynomial_quotient(struct size a, struct size b, struct size *remainder)
{
    struct sizes *sizes = sizes_of(a, b);
    struct size quotient = SIZE(0);
    struct monomial part;
    for (int i = 0, steps = 0; i < term_count(a) && steps < MAX_PRODUCT_TERMS;) {
        if (!divide_monomial(term_of(a, i), term_of(b, 0), &part)) {
            i++;
            continue;
        }
        struct size more = size_of_term(sizes, part);
        quotient = polynomial_sum(quotient, 1, more);
        a = polynomial_sum(a, -1, polynomial_product(more, b));
        steps++;
    }
    *remainder = a;
    return quotient;
}

struct size polynomial_coefficient(struct size size, int symbol, struct size *rest)
{
    return polynomial_quotient(size, symbol_numbered(size.open->sizes, symbol)->self, rest);
}

struct scaled size_as_scaled(struct size size)
{
    if (!size.open)
        return (struct scaled){.offset = size.literal};
    const struct polynomial *open = size.open;
    bool has_offset = !open->terms[open->count - 1].symbols[0];
    struct scaled scaled = {.offset = has_offset ? open->terms[open->count - 1].factor : 0};
    for (int i = 0; i < open->count - has_offset; i++)
        scaled.scale = gcd(scaled.scale, open->terms[i].factor);
    scaled.scale *= open->terms[0].factor < 0 ? -1 : 1;
    for (int i = 0; i < open->count - has_offset; i++) {
        struct monomial term = open->terms[i];
        term.factor /= scaled.scale;
        list_push(open->sizes->arena, &open->sizes->scratch, term);
    }
    scaled.core = intern(open->sizes);
    return scaled;
}

static struct symbol *add_symbol(struct sizes *sizes, struct symbol model)
{
    if (sizes->symbols.count == UINT16_MAX) {
        sizes->is_too_large = true;
        return sizes->symbols.items[0];
    }
    struct symbol *symbol = arena_copy(sizes->arena, &model, sizeof model);
    list_push(sizes->arena, &sizes->symbols, symbol);
    symbol->number = sizes->symbols.count;
    symbol->self = size_of_term(sizes, (struct monomial){1, {(uint16_t)symbol->number}});
    return symbol;
}

struct symbol *add_dimension(struct sizes *sizes, struct dimension dimension)
{
    uint64_t digest = mixed((uint64_t)dimension.input + 1, (uint64_t)dimension.axis);
    return add_symbol(sizes, (struct symbol){SYMBOL_DIMENSION, .dimension = dimension,
                                             .example = dimension.example, .digest = digest});
}

struct symbol *add_datum(struct sizes *sizes, struct datum datum, int64_t example)
{
    return add_symbol(sizes,
                      (struct symbol){SYMBOL_DATUM, .datum = datum, .example = example,
                                      .digest = mixed(SYMBOL_DATUM << 16, sizes->data.count)});
}

// A symbol's own polynomial is the first that holds it, and comes after its operands.
void set_example(struct symbol *symbol, int64_t example)
{
    struct sizes *sizes = symbol->self.open->sizes;
    symbol->example = example;
    list_each (open, &sizes->with_data) {
        struct symbol *first = symbol_numbered(sizes, (*open)->terms->symbols[0]);
        if (first->self.open == *open && first->kind != SYMBOL_DATUM)
            first->example = apply(first->kind, size_example(first->a), size_example(first->b));
        (*open)->example = evaluate(*open, example_of, NULL);
    }
    sizes->typical_version++;
}

struct size operation_symbol(int kind, struct size a, struct size b)
{
    struct sizes *sizes = sizes_of(a, b);
    const int64_t key[] = {kind, a.literal, (intptr_t)a.open, b.literal, (intptr_t)b.open};
    struct symbol *symbol = table_get(&sizes->operations, key, sizeof key);
    if (!symbol) {
        struct symbol model = {kind, a, b,
                               .example = apply(kind, size_example(a), size_example(b))};
        model.digest = mixed(mixed((uint64_t)kind, (uint64_t)size_word(a)), (uint64_t)size_word(b));
        symbol = add_symbol(sizes, model);
        table_put(&sizes->operations, key, sizeof key, symbol);
    }
    return symbol_size(symbol);
}

// A replacement may hold symbols that have been replaced since.
struct size symbol_size(const struct symbol *symbol)
{
    if (!symbol->is_replaced)
        return symbol->self;
    struct size sum = SIZE(0);
    for (int i = 0; i < term_count(symbol->replacement); i++) {
        struct monomial term = term_of(symbol->replacement, i);
        struct size product = SIZE(term.factor);
        for (int j = 0; j < monomial_degree(&term); j++)
            product = polynomial_product(
                product, symbol_size(symbol_numbered(symbol->self.open->sizes, term.symbols[j])));
        sum = polynomial_sum(sum, 1, product);
    }
    return sum;
}
