// Arithmetic on sizes. Names are in brackets, to keep the macros of size.h from them.
#include "base/util.h"
#include "graph/sizes/polynomial.h"

struct size(size_add)(struct size a, struct size b)
{
    return polynomial_sum(a, 1, b);
}

struct size(size_sub)(struct size a, struct size b)
{
    return polynomial_sum(a, -1, b);
}

// Multiplied out, a product may no longer show that it is positive.
struct size(size_mul)(struct size a, struct size b)
{
    struct size product = polynomial_product(a, b);
    if (a.open && b.open && size_least(a) >= 0 && size_least(b) >= 0)
        size_within(product, saturating_mul(size_least(a), size_least(b)), INT64_MAX);
    return product;
}

bool(size_at_most)(struct size a, struct size b)
{
    if (!a.open || !b.open)
        return size_range(a).most <= size_least(b);
    return size_least(size_sub(b, a)) >= 0;
}

bool(size_below)(struct size a, struct size b)
{
    if (!a.open || !b.open)
        return size_range(a).most < size_least(b);
    return size_least(size_sub(b, a)) > 0;
}

bool(size_divides)(struct size divisor, struct size a, struct size *quotient)
{
    if (size_is(divisor, 0))
        return false;
    struct size remainder, whole;
    if (a.open || divisor.open) {
        whole = polynomial_quotient(a, divisor, &remainder);
    } else {
        whole = SIZE(a.literal / divisor.literal);
        remainder = SIZE(a.literal % divisor.literal);
    }
    if (quotient && size_is(remainder, 0))
        *quotient = whole;
    return size_is(remainder, 0);
}

int64_t size_factor(struct size size)
{
    struct scaled scaled = size_as_scaled(size);
    return gcd(scaled.scale, scaled.offset);
}

// The symbol that is a quotient by a literal, and all of the size; or NULL.
static const struct symbol *lone_quotient(struct size size)
{
    const struct polynomial *open = size.open;
    const struct symbol *symbol = symbol_numbered(open->sizes, open->terms->symbols[0]);
    return symbol->self.open == open && symbol->kind == SYMBOL_QUOTIENT && !symbol->b.open ? symbol
                                                                                           : NULL;
}

// It notes what is left over, which the ranges of the terms alone do not show.
static struct size plain_quotient(struct size a, int64_t divisor)
{
    struct size quotient = operation_symbol(SYMBOL_QUOTIENT, a, SIZE(divisor));
    if (divisor <= INT32_MAX)
        size_within(size_sub(a, size_mul(quotient, divisor)), 0, divisor - 1);
    return quotient;
}

// One form for equal quotients, however they come about: a chain of strided layers gives the same
// as one layer with the product of their strides.
static struct size quotient_by_literal(struct size a, int64_t divisor)
{
    struct size rest, whole = polynomial_quotient(a, SIZE(divisor), &rest);
    struct scaled scaled = size_as_scaled(rest);
    // Rounding -x down is rounding x up.
    if (scaled.scale < 0 && size_least(scaled.core) >= 0)
        return size_sub(whole, size_ceil_div(size_sub(0, rest), divisor));
    int64_t carry = floor_div(scaled.offset, divisor), common = gcd(scaled.scale, divisor);
    int64_t offset = (scaled.offset - carry * divisor) / common;
    whole = size_add(whole, carry);
    if (!rest.open)
        return whole;
    divisor /= common;
    rest = size_mul(scaled.core, scaled.scale / common);
    const struct symbol *inner = lone_quotient(rest);
    if (inner && inner->b.literal <= INT32_MAX / divisor)
        return size_add(whole, size_div(size_add(inner->a, offset * inner->b.literal),
                                        divisor * inner->b.literal));
    return size_add(whole, plain_quotient(size_add(rest, offset), divisor));
}

struct size(size_div)(struct size a, struct size b)
{
    if (!b.open)
        return a.open ? quotient_by_literal(a, b.literal) : SIZE(floor_div(a.literal, b.literal));
    struct size rest, whole = polynomial_quotient(a, b, &rest);
    if (size_least(rest) >= 0 && size_below(rest, b))
        return whole;
    if (size_most(rest) < 0 && size_least(size_add(rest, b)) >= 0)
        return size_sub(whole, 1);
    return operation_symbol(SYMBOL_QUOTIENT, a, b);
}

struct size(size_mod)(struct size a, struct size b)
{
    return size_within(size_sub(a, size_mul(size_div(a, b), b)), 0,
                       b.open ? INT64_MAX : b.literal - 1);
}

struct size(size_ceil_div)(struct size a, struct size b)
{
    struct size quotient = size_div(size_add(a, size_sub(b, 1)), b);
    return b.open && size_least(a) > 0 ? size_within(quotient, 1, size_most(a)) : quotient;
}

struct size(size_round_up)(struct size a, struct size b)
{
    return size_mul(size_ceil_div(a, b), b);
}

struct size size_short_of(struct size a, int64_t multiple)
{
    return size_within(size_sub(size_round_up(a, multiple), a), 0, multiple - 1);
}

struct size(size_min)(struct size a, struct size b)
{
    if (size_at_most(a, b))
        return a;
    return size_at_most(b, a) ? b : operation_symbol(SYMBOL_MIN, a, b);
}

struct size(size_max)(struct size a, struct size b)
{
    if (size_at_most(a, b))
        return b;
    return size_at_most(b, a) ? a : operation_symbol(SYMBOL_MAX, a, b);
}

struct size(size_test_at_most)(struct size a, struct size b)
{
    if (size_at_most(a, b) || size_below(b, a))
        return SIZE(size_at_most(a, b));
    return size_min(size_max(size_add(size_sub(b, a), 1), 0), 1);
}

struct size(size_test_equal)(struct size a, struct size b)
{
    return size_min(size_test_at_most(a, b), size_test_at_most(b, a));
}
