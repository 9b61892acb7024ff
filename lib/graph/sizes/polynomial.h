// What an open size is: a polynomial in symbols, each of which is a dimension of an input, a value
// that a run learns from its data, or an operation on sizes that no polynomial can state.
#pragma once

#include "base/table.h"
#include "graph/sizes/size.h"

enum { MAX_DEGREE = 12 };

// INT64_MAX and its negative stand for no bound.
struct range {
    int64_t least, most;
};

#define UNBOUNDED ((struct range){-INT64_MAX, INT64_MAX})

// Guessed from the document. It bears on speed, and on which sizes are ordinary.
enum dimension_role {
    ROLE_BATCH,
    ROLE_IMAGES, // a batch of images with open sides
    ROLE_LENGTH,
    ROLE_SIDE,    // of an image
    ROLE_SAMPLES, // of a sound
    ROLE_CACHE,   // an output is the input, and more along this axis
    ROLE_CONTEXT, // in a model with a cache, any length but that of the new tokens
};

struct dimension {
    int input, axis;
    const char *name; // client text
    enum dimension_role role;
    int64_t example, typical;
};

// See data.h.
struct datum {
    int64_t key;      // the same in every lowering of a model
    const char *name; // client text
    int64_t typical;
    bool is_measured; // its example is a run's value, and no guess
    int mends;
    // Of this pass of lowering.
    struct range range;
    int serial;                // in the order of definition; 0 while it has none
    struct premises *premises; // under which it is defined
    int level, place;          // for graph/flow
};

struct symbol {
    enum {
        SYMBOL_DIMENSION,
        SYMBOL_PRODUCT,
        SYMBOL_QUOTIENT,
        SYMBOL_MIN,
        SYMBOL_MAX,
        SYMBOL_DATUM
    } kind;
    struct size a, b;
    struct dimension dimension;
    struct datum datum;
    int number;
    struct size self;
    bool is_replaced; // a condition makes it equal to `replacement`
    struct size replacement;
    int64_t example;
    uint64_t digest;
};

struct monomial {
    int64_t factor;
    uint16_t symbols[MAX_DEGREE]; // their numbers, from 1, falling; then zeros
};

struct polynomial {
    struct sizes *sizes;
    int count;
    const struct monomial *terms; // by falling symbols, so that any constant is last
    int64_t example;
    uint64_t digest;
    bool has_data;
    // Only where it is its own core. The second is the part that a plan must check.
    struct range known, required;
    // Each is valid while its version is that of `sizes`.
    struct range range;
    int64_t typical;
    int range_version, typical_version;
    struct symbol *newest; // of its data, as of this pass
    int newest_pass;
    int64_t walk, walked; // the last walk that met it, and what that found
    struct size_level {
        bool is_known;
        const struct premises *premises;
        int value;
    } level; // for graph/flow
};

typedef LIST(struct size) size_values;

struct narrowing {
    struct polynomial *core;
    struct range range, before;
    bool is_required;
};

// What has been decided inside a branch or a loop's body, and holds only there.
struct premises {
    struct premises *outer; // NULL in the outermost
    LIST(struct narrowing) narrowings;
    size_values nonzeros;
};

// A decision about data that came out false.
struct doubt {
    struct size size;
    bool wants_zero; // or else that it is not negative
};

typedef LIST(struct doubt) doubt_list;

// See guesses.h.
struct demand {
    doubt_list doubts;
    bool is_inner; // it arose in a branch or a body
};

// A graph's open sizes, and what has been decided about them.
struct sizes {
    struct arena *arena;
    LIST(struct symbol *) symbols;
    struct table polynomials, operations;
    LIST(struct monomial) scratch;
    LIST(struct polynomial *) bounded; // those with a known range
    size_values zeros, nonzeros;       // conditions
    LIST(struct polynomial *) with_data;
    struct premises *premises;   // NULL outside all branches and loops
    struct table data, measured; // symbols and values, by key
    doubt_list doubts;           // of the operator that is being lowered
    LIST(struct demand) demands;
    int pass, serials;
    int64_t walk;
    int range_version, typical_version;
    bool is_stale;     // a symbol has been replaced, so what holds it must be built again
    bool is_outdated;  // the same, but only for some data, so lowering may first see to the rest
    bool is_mended;    // it is outdated because a guess has changed
    bool is_too_large; // an expression overflowed
    bool fixes_data;   // a literal may stand for a value that other runs do not share
};

struct sizes *sizes_new(struct arena *arena);
// Returns its symbol, which stays valid as the dimension is replaced.
struct symbol *add_dimension(struct sizes *sizes, struct dimension dimension);
struct symbol *add_datum(struct sizes *sizes, struct datum datum, int64_t example);
// Changes a datum's, and that of all which holds it.
void set_example(struct symbol *symbol, int64_t example);
// The symbol, or what has replaced it.
struct size symbol_size(const struct symbol *symbol);

static inline struct symbol *symbol_numbered(const struct sizes *sizes, int number)
{
    return sizes->symbols.items[number - 1];
}

static inline int monomial_degree(const struct monomial *term)
{
    int degree = 0;
    while (degree < MAX_DEGREE && term->symbols[degree])
        degree++;
    return degree;
}

// A size as `scale * core + offset`, where the core has no constant, no common factor, and a
// positive first term. A literal has no core.
struct scaled {
    int64_t scale, offset;
    struct size core;
};
struct scaled size_as_scaled(struct size size);

// Whether the symbol is in it, at any depth.
bool size_holds(struct size size, const struct symbol *symbol);
// A point is a value for each dimension and datum, by its symbol's number. This one is in the
// sizes' arena.
int64_t *example_point(const struct sizes *sizes);
int64_t size_at(struct size size, const int64_t *point);

// From one to the other, what is noted of ranges goes into the premises, and they are in force.
void enter_premises(struct sizes *sizes, struct premises *premises);
void leave_premises(struct sizes *sizes);

int64_t saturating_add(int64_t a, int64_t b);
int64_t saturating_mul(int64_t a, int64_t b);

// The rest are for this folder.
// Uses what the present walk has found, which must have been at this point.
int64_t size_at_same_point(struct size size, const int64_t *point);
// These three know nothing of ranges. The first gives a + factor * b.
struct size polynomial_sum(struct size a, int64_t factor, struct size b);
struct size polynomial_product(struct size a, struct size b);
// Long division, as far as it goes in whole numbers.
struct size polynomial_quotient(struct size a, struct size b, struct size *remainder);
// An open size as `rest + symbol * coefficient`, where `rest` is free of the symbol.
struct size polynomial_coefficient(struct size size, int symbol, struct size *rest);
struct size operation_symbol(int kind, struct size a, struct size b);
struct range size_range(struct size size);
// Notes that the size lies in the range; if `is_required`, because the plan will check that.
void narrow_range(struct size size, struct range range, bool is_required);
