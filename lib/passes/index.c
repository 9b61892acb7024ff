#include "passes/index.h"

#include "base/util.h"

#include <string.h>

struct index_context index_context(struct arena *arena)
{
    return (struct index_context){.arena = arena, .atoms.arena = arena, .sums.arena = arena};
}

static void add_to_key(struct index_context *context, const void *pointer, struct size size)
{
    list_push(context->arena, &context->key, (intptr_t)pointer);
    list_push(context->arena, &context->key, size.literal);
    list_push(context->arena, &context->key, (intptr_t)size.open);
}

static size_t key_bytes(const struct index_context *context)
{
    return (size_t)context->key.count * sizeof(int64_t);
}

static void add_range(struct index *sum, const struct term *term)
{
    struct size low = size_mul(term->factor, term->atom->min),
                high = size_mul(term->factor, term->atom->max);
    bool rises = size_least(term->factor) >= 0, falls = !rises && size_most(term->factor) <= 0;
    sum->min = size_add(sum->min, rises ? low : falls ? high : size_min(low, high));
    sum->max = size_add(sum->max, rises ? high : falls ? low : size_max(low, high));
}

static const struct index *intern(struct index_context *context, struct size constant,
                                  const struct term *terms, int count)
{
    context->key.count = 0;
    add_to_key(context, NULL, constant);
    for (int i = 0; i < count; i++)
        add_to_key(context, terms[i].atom, terms[i].factor);
    struct index *sum = table_get(&context->sums, context->key.items, key_bytes(context));
    if (sum)
        return sum;
    sum = arena_new(context->arena, struct index, 1);
    table_put(&context->sums, context->key.items, key_bytes(context), sum);
    sum->min = sum->max = sum->constant = constant;
    sum->terms = terms;
    sum->term_count = count;
    for (int i = 0; i < count; i++) {
        add_range(sum, &terms[i]);
        sum->tags |= terms[i].atom->tags;
        sum->has_lane |= terms[i].atom->has_lane;
    }
    return sum;
}

const struct index *(index_constant)(struct index_context *context, struct size value)
{
    return intern(context, value, NULL, 0);
}

static const struct index *of_atom(struct index_context *context, const struct atom *atom)
{
    struct term term = {SIZE(1), atom};
    return intern(context, SIZE(0), arena_copy(context->arena, &term, sizeof term), 1);
}

static const struct index *new_atom(struct index_context *context, struct atom atom)
{
    if (size_is(atom.min, atom.max))
        return index_constant(context, atom.min);
    atom.id = context->atom_count++;
    return of_atom(context, arena_copy(context->arena, &atom, sizeof atom));
}

const struct index *(index_variable)(struct index_context *context, const char *name,
                                     struct size extent, unsigned tags)
{
    return new_atom(context, (struct atom){ATOM_VARIABLE, .name = name, .max = size_sub(extent, 1),
                                           .tags = tags});
}

const struct index *index_lane(struct index_context *context, const char *name, int width)
{
    return new_atom(
        context, (struct atom){ATOM_LANE, .name = name, .max = SIZE(width - 1), .has_lane = true});
}

static const struct index *division(struct index_context *context, enum atom_kind kind,
                                    const struct index *dividend, struct size divisor)
{
    const int64_t key[] = {kind, (intptr_t)dividend, divisor.literal, (intptr_t)divisor.open};
    const struct index *known = table_get(&context->atoms, key, sizeof key);
    if (known)
        return known;
    struct atom atom = {kind, .dividend = dividend, .divisor = divisor, .tags = dividend->tags,
                        .has_lane = dividend->has_lane};
    atom.min = kind == ATOM_QUOTIENT ? size_div(dividend->min, divisor) : SIZE(0);
    atom.max = kind == ATOM_QUOTIENT ? size_div(dividend->max, divisor) : size_sub(divisor, 1);
    known = new_atom(context, atom);
    table_put(&context->atoms, key, sizeof key, (void *)known);
    return known;
}

// Terms stay in the order in which their atoms were made.
const struct index *(index_add)(struct index_context *context, const struct index *a,
                                struct size factor, const struct index *b)
{
    struct term *terms =
        arena_new(context->arena, struct term, (size_t)a->term_count + (size_t)b->term_count);
    int count = 0;
    for (int i = 0, j = 0; i < a->term_count || j < b->term_count;) {
        int a_id = i < a->term_count ? a->terms[i].atom->id : INT32_MAX;
        int b_id = j < b->term_count ? b->terms[j].atom->id : INT32_MAX;
        struct term term = {.atom = a_id <= b_id ? a->terms[i].atom : b->terms[j].atom};
        if (a_id <= b_id)
            term.factor = a->terms[i++].factor;
        if (b_id <= a_id)
            term.factor = size_add(term.factor, size_mul(factor, b->terms[j++].factor));
        if (!size_is(term.factor, 0))
            terms[count++] = term;
    }
    return intern(context, size_add(a->constant, size_mul(factor, b->constant)), terms, count);
}

static const struct index *without(struct index_context *context, const struct index *a,
                                   struct size factor, const struct index *b)
{
    return index_add(context, a, size_sub(0, factor), b);
}

const struct index *(index_offset)(struct index_context *context, const struct index *a,
                                   struct size offset)
{
    return intern(context, size_add(a->constant, offset), a->terms, a->term_count);
}

// An index as `divisor * whole + rest`, with the least `rest` that is never negative.
struct split {
    const struct index *whole, *rest;
};

static struct split split(struct index_context *context, const struct index *a, struct size divisor)
{
    struct term *terms = arena_new(context->arena, struct term, (size_t)a->term_count);
    int count = 0;
    struct size factor;
    for (int i = 0; i < a->term_count; i++)
        if (size_divides(divisor, a->terms[i].factor, &factor))
            terms[count++] = (struct term){factor, a->terms[i].atom};
    const struct index *whole = intern(context, SIZE(0), terms, count);
    whole =
        index_offset(context, whole, size_div(without(context, a, divisor, whole)->min, divisor));
    return (struct split){whole, without(context, a, divisor, whole)};
}

// Of open sizes, it finds a common symbol only where one size holds all the other's.
static struct size common_factor(struct size a, struct size divisor)
{
    int64_t number = gcd(size_factor(a), size_factor(divisor));
    if (!a.open || !divisor.open)
        return SIZE(number);
    size_divides(size_most(a) < 0 ? -size_factor(a) : size_factor(a), a, &a);
    size_divides(size_factor(divisor), divisor, &divisor);
    if (size_least(a) > 0 && size_divides(a, divisor, NULL))
        return size_mul(a, number);
    return size_divides(divisor, a, NULL) ? size_mul(divisor, number) : SIZE(number);
}

// The largest proper factor of the divisor that `a` splits by with a rest below it, or 1.
static struct size clean_factor(struct index_context *context, const struct index *a,
                                struct size divisor)
{
    struct size best = SIZE(1);
    for (int i = 0; i < a->term_count; i++) {
        struct size factor = common_factor(a->terms[i].factor, divisor);
        if (!size_at_most(factor, best) && !size_is(factor, divisor) &&
            size_below(split(context, a, factor).rest->max, factor))
            best = factor;
    }
    return best;
}

static const struct atom *lone_atom(const struct index *a, enum atom_kind kind)
{
    bool lone = a->term_count == 1 && size_is(a->constant, 0) && size_is(a->terms[0].factor, 1);
    return lone && a->terms[0].atom->kind == kind ? a->terms[0].atom : NULL;
}

static const struct index *quotient_of_rest(struct index_context *context, const struct index *rest,
                                            struct size divisor)
{
    if (size_below(rest->max, divisor))
        return index_constant(context, 0);
    struct size factor = clean_factor(context, rest, divisor), left;
    if (!size_is(factor, 1))
        return index_quotient(context, split(context, rest, factor).whole,
                              size_div(divisor, factor));
    const struct atom *inner = lone_atom(rest, ATOM_QUOTIENT);
    if (inner)
        return index_quotient(context, inner->dividend, size_mul(inner->divisor, divisor));
    inner = lone_atom(rest, ATOM_REMAINDER);
    if (inner && size_divides(divisor, inner->divisor, &left))
        return index_remainder(context, index_quotient(context, inner->dividend, divisor), left);
    return division(context, ATOM_QUOTIENT, rest, divisor);
}

const struct index *(index_quotient)(struct index_context *context, const struct index *a,
                                     struct size divisor)
{
    struct split parts = split(context, a, divisor);
    return index_add(context, parts.whole, 1, quotient_of_rest(context, parts.rest, divisor));
}

const struct index *(index_remainder)(struct index_context *context, const struct index *a,
                                      struct size divisor)
{
    const struct index *rest = split(context, a, divisor).rest;
    if (size_below(rest->max, divisor))
        return rest;
    struct size factor = clean_factor(context, rest, divisor);
    if (!size_is(factor, 1)) {
        struct split parts = split(context, rest, factor);
        return index_add(context, parts.rest, factor,
                         index_remainder(context, parts.whole, size_div(divisor, factor)));
    }
    const struct atom *inner = lone_atom(rest, ATOM_REMAINDER);
    if (inner && size_divides(divisor, inner->divisor, NULL))
        return index_remainder(context, inner->dividend, divisor);
    return division(context, ATOM_REMAINDER, rest, divisor);
}

static struct size factor_of(const struct index *sum, const struct atom *atom)
{
    for (int i = 0; i < sum->term_count; i++)
        if (sum->terms[i].atom == atom)
            return sum->terms[i].factor;
    return SIZE(0);
}

static bool holds_terms(const struct index *sum, struct size factor, const struct index *part)
{
    for (int i = 0; i < part->term_count; i++)
        if (!size_is(factor_of(sum, part->terms[i].atom), size_mul(factor, part->terms[i].factor)))
            return false;
    return true;
}

// Joins the term k * (x % c) with k * c * (x / c), or with k * c * (x / c % b). NULL for neither.
static const struct index *join(struct index_context *context, const struct index *sum,
                                struct term low)
{
    const struct index *x = low.atom->dividend;
    struct size c = low.atom->divisor, kc = size_mul(low.factor, c);
    const struct index *quotient = index_quotient(context, x, c);
    const struct index *others = without(context, sum, low.factor, of_atom(context, low.atom));
    if (quotient->term_count && holds_terms(others, kc, quotient))
        return index_add(context, without(context, others, kc, quotient), low.factor, x);
    for (int i = 0; i < others->term_count; i++) {
        struct term high = others->terms[i];
        if (high.atom->kind != ATOM_REMAINDER || !size_is(high.factor, kc) ||
            high.atom->dividend != quotient)
            continue;
        others = without(context, others, high.factor, of_atom(context, high.atom));
        return index_add(context, others, low.factor,
                         index_remainder(context, x, size_mul(c, high.atom->divisor)));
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
                              const struct size *strides, int rank)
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
                      const struct index **first, struct size *step)
{
    *first = index;
    *step = SIZE(0);
    for (int i = 0; i < index->term_count; i++) {
        if (index->terms[i].atom->kind != ATOM_LANE)
            continue;
        *step = index->terms[i].factor;
        *first = without(context, index, *step, of_atom(context, index->terms[i].atom));
    }
    return !(*first)->has_lane;
}

int64_t index_alignment(const struct index *index)
{
    int64_t alignment = size_factor(index->constant);
    for (int i = 0; i < index->term_count; i++)
        alignment = gcd(alignment, size_factor(index->terms[i].factor));
    return alignment;
}
