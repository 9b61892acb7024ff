#include "passes/index.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

struct index_context index_context(struct arena *arena)
{
    return (struct index_context){arena, {.arena = arena}, {.arena = arena}, 0};
}

// Room for a sum's terms, after one that holds its constant: together, the key for interning.
static struct term *new_terms(struct index_context *context, int count, int64_t constant)
{
    struct term *terms = arena_new(context->arena, struct term, (size_t)count + 1);
    terms[0].factor = constant;
    return terms + 1;
}

static const struct index *intern(struct index_context *context, const struct term *terms,
                                  int count)
{
    size_t key_size = ((size_t)count + 1) * sizeof *terms;
    struct index *sum = table_get(&context->sums, terms - 1, key_size);
    if (sum)
        return sum;
    sum = arena_new(context->arena, struct index, 1);
    sum->min = sum->max = sum->constant = terms[-1].factor;
    sum->terms = terms;
    sum->term_count = count;
    for (const struct term *term = terms; term < terms + count; term++) {
        const struct atom *atom = term->atom;
        sum->min += term->factor * (term->factor > 0 ? atom->min : atom->max);
        sum->max += term->factor * (term->factor > 0 ? atom->max : atom->min);
        sum->tags |= atom->tags;
        sum->has_lane |= atom->has_lane;
    }
    table_put(&context->sums, terms - 1, key_size, sum);
    return sum;
}

const struct index *index_constant(struct index_context *context, int64_t value)
{
    return intern(context, new_terms(context, 0, value), 0);
}

static const struct index *of_atom(struct index_context *context, const struct atom *atom)
{
    struct term *terms = new_terms(context, 1, 0);
    terms[0] = (struct term){1, atom};
    return intern(context, terms, 1);
}

static const struct index *new_atom(struct index_context *context, struct atom atom)
{
    if (atom.min == atom.max)
        return index_constant(context, atom.min);
    atom.id = context->atom_count++;
    return of_atom(context, arena_copy(context->arena, &atom, sizeof atom));
}

const struct index *index_variable(struct index_context *context, const char *name, int64_t extent,
                                   unsigned tags)
{
    return new_atom(context,
                    (struct atom){ATOM_VARIABLE, .name = name, .max = extent - 1, .tags = tags});
}

const struct index *index_lane(struct index_context *context, const char *name, int width)
{
    return new_atom(context,
                    (struct atom){ATOM_LANE, .name = name, .max = width - 1, .has_lane = true});
}

static const struct index *division(struct index_context *context, enum atom_kind kind,
                                    const struct index *dividend, int64_t divisor)
{
    const int64_t key[] = {kind, (intptr_t)dividend, divisor};
    const struct index *known = table_get(&context->atoms, key, sizeof key);
    if (known)
        return known;
    struct atom atom = {kind, .dividend = dividend, .divisor = divisor, .tags = dividend->tags,
                        .has_lane = dividend->has_lane};
    atom.min = kind == ATOM_QUOTIENT ? dividend->min / divisor : 0;
    atom.max = kind == ATOM_QUOTIENT ? dividend->max / divisor : divisor - 1;
    known = new_atom(context, atom);
    table_put(&context->atoms, key, sizeof key, (void *)known);
    return known;
}

// Terms stay in the order in which their atoms were made.
const struct index *index_add(struct index_context *context, const struct index *a, int64_t factor,
                              const struct index *b)
{
    struct term *terms =
        new_terms(context, a->term_count + b->term_count, a->constant + factor * b->constant);
    int count = 0;
    for (int i = 0, j = 0; i < a->term_count || j < b->term_count;) {
        int a_id = i < a->term_count ? a->terms[i].atom->id : INT32_MAX;
        int b_id = j < b->term_count ? b->terms[j].atom->id : INT32_MAX;
        struct term term = {0, a_id <= b_id ? a->terms[i].atom : b->terms[j].atom};
        if (a_id <= b_id)
            term.factor += a->terms[i++].factor;
        if (b_id <= a_id)
            term.factor += factor * b->terms[j++].factor;
        if (term.factor)
            terms[count++] = term;
    }
    return intern(context, terms, count);
}

const struct index *index_offset(struct index_context *context, const struct index *a,
                                 int64_t offset)
{
    return index_add(context, a, offset, index_constant(context, 1));
}

// An index as `divisor * whole + rest`, with the least `rest` that is never negative.
struct split {
    const struct index *whole, *rest;
};

static struct split split(struct index_context *context, const struct index *a, int64_t divisor)
{
    struct term *terms = new_terms(context, a->term_count, 0);
    int count = 0;
    for (int i = 0; i < a->term_count; i++)
        if (a->terms[i].factor % divisor == 0)
            terms[count++] = (struct term){a->terms[i].factor / divisor, a->terms[i].atom};
    const struct index *whole = intern(context, terms, count);
    int64_t carry = floor_div(index_add(context, a, -divisor, whole)->min, divisor);
    whole = index_offset(context, whole, carry);
    return (struct split){whole, index_add(context, a, -divisor, whole)};
}

// The largest proper factor of the divisor that `a` splits by with a rest below it, or 1.
static int64_t clean_factor(struct index_context *context, const struct index *a, int64_t divisor)
{
    int64_t best = 1;
    for (int i = 0; i < a->term_count; i++) {
        int64_t factor = gcd(a->terms[i].factor, divisor);
        if (factor > best && split(context, a, factor).rest->max < factor)
            best = factor;
    }
    return best;
}

static const struct atom *lone_atom(const struct index *a, enum atom_kind kind)
{
    bool lone = a->term_count == 1 && a->constant == 0 && a->terms[0].factor == 1;
    return lone && a->terms[0].atom->kind == kind ? a->terms[0].atom : NULL;
}

static const struct index *quotient_of_rest(struct index_context *context, const struct index *rest,
                                            int64_t divisor)
{
    if (rest->max < divisor)
        return index_constant(context, 0);
    int64_t factor = clean_factor(context, rest, divisor);
    if (factor > 1)
        return index_quotient(context, split(context, rest, factor).whole, divisor / factor);
    const struct atom *inner = lone_atom(rest, ATOM_QUOTIENT);
    if (inner)
        return index_quotient(context, inner->dividend, inner->divisor * divisor);
    inner = lone_atom(rest, ATOM_REMAINDER);
    if (inner && inner->divisor % divisor == 0)
        return index_remainder(context, index_quotient(context, inner->dividend, divisor),
                               inner->divisor / divisor);
    return division(context, ATOM_QUOTIENT, rest, divisor);
}

const struct index *index_quotient(struct index_context *context, const struct index *a,
                                   int64_t divisor)
{
    struct split parts = split(context, a, divisor);
    return index_add(context, parts.whole, 1, quotient_of_rest(context, parts.rest, divisor));
}

const struct index *index_remainder(struct index_context *context, const struct index *a,
                                    int64_t divisor)
{
    const struct index *rest = split(context, a, divisor).rest;
    if (rest->max < divisor)
        return rest;
    int64_t factor = clean_factor(context, rest, divisor);
    if (factor > 1) {
        struct split parts = split(context, rest, factor);
        return index_add(context, parts.rest, factor,
                         index_remainder(context, parts.whole, divisor / factor));
    }
    const struct atom *inner = lone_atom(rest, ATOM_REMAINDER);
    if (inner && inner->divisor % divisor == 0)
        return index_remainder(context, inner->dividend, divisor);
    return division(context, ATOM_REMAINDER, rest, divisor);
}

static int64_t factor_of(const struct index *sum, const struct atom *atom)
{
    for (int i = 0; i < sum->term_count; i++)
        if (sum->terms[i].atom == atom)
            return sum->terms[i].factor;
    return 0;
}

static bool holds_terms(const struct index *sum, int64_t factor, const struct index *part)
{
    for (int i = 0; i < part->term_count; i++)
        if (factor_of(sum, part->terms[i].atom) != factor * part->terms[i].factor)
            return false;
    return true;
}

// Joins the term k * (x % c) with k * c * (x / c), or with k * c * (x / c % b). NULL for neither.
static const struct index *join(struct index_context *context, const struct index *sum,
                                struct term low)
{
    const struct index *x = low.atom->dividend;
    int64_t c = low.atom->divisor;
    const struct index *quotient = index_quotient(context, x, c);
    const struct index *others = index_add(context, sum, -low.factor, of_atom(context, low.atom));
    if (quotient->term_count && holds_terms(others, low.factor * c, quotient))
        return index_add(context, index_add(context, others, -low.factor * c, quotient), low.factor,
                         x);
    for (int i = 0; i < others->term_count; i++) {
        struct term high = others->terms[i];
        if (high.atom->kind != ATOM_REMAINDER || high.factor != low.factor * c ||
            high.atom->dividend != quotient)
            continue;
        others = index_add(context, others, -high.factor, of_atom(context, high.atom));
        return index_add(context, others, low.factor,
                         index_remainder(context, x, c * high.atom->divisor));
    }
    return NULL;
}

static const struct index *join_any(struct index_context *context, const struct index *sum)
{
    const struct index *joined = NULL;
    for (int i = 0; i < sum->term_count && !joined; i++)
        if (sum->terms[i].atom->kind == ATOM_REMAINDER)
            joined = join(context, sum, sum->terms[i]);
    return joined;
}

const struct index *index_dot(struct index_context *context, const struct position *position,
                              const int64_t *strides, int rank)
{
    const struct index *sum = index_constant(context, 0);
    for (int axis = 0; axis < rank; axis++)
        sum = index_add(context, sum, strides[axis], position->at[axis]);
    for (int round = 0; round < 4 * MAX_RANK; round++) {
        const struct index *joined = join_any(context, sum);
        if (!joined)
            break;
        sum = joined;
    }
    return sum;
}

bool index_split_lane(struct index_context *context, const struct index *index,
                      const struct index **first, int64_t *step)
{
    *first = index;
    *step = 0;
    for (int i = 0; i < index->term_count; i++) {
        if (index->terms[i].atom->kind != ATOM_LANE)
            continue;
        *step = index->terms[i].factor;
        *first = index_add(context, index, -*step, of_atom(context, index->terms[i].atom));
    }
    return !(*first)->has_lane;
}

int64_t index_alignment(const struct index *index)
{
    int64_t alignment = llabs(index->constant);
    for (int i = 0; i < index->term_count; i++)
        alignment = gcd(alignment, index->terms[i].factor);
    return alignment;
}
