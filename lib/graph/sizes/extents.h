// A shape whose dimensions may be open.
#pragma once

#include "base/shape.h"
#include "graph/sizes/size.h"

struct extents {
    int rank;
    struct size dims[MAX_RANK];
};

// Takes from one to seven sizes or integers.
#define EXTENTS(...)                                                                               \
    EXTENTS_PICK(__VA_ARGS__, EXTENTS_7, EXTENTS_6, EXTENTS_5, EXTENTS_4, EXTENTS_3, EXTENTS_2,    \
                 EXTENTS_1, )                                                                      \
    (__VA_ARGS__)
#define EXTENTS_PICK(a, b, c, d, e, f, g, name, ...) name
#define EXTENTS_1(a) ((struct extents){1, {SIZE(a)}})
#define EXTENTS_2(a, b) ((struct extents){2, {SIZE(a), SIZE(b)}})
#define EXTENTS_3(a, b, c) ((struct extents){3, {SIZE(a), SIZE(b), SIZE(c)}})
#define EXTENTS_4(a, b, c, d) ((struct extents){4, {SIZE(a), SIZE(b), SIZE(c), SIZE(d)}})
#define EXTENTS_5(a, b, c, d, e)                                                                   \
    ((struct extents){5, {SIZE(a), SIZE(b), SIZE(c), SIZE(d), SIZE(e)}})
#define EXTENTS_6(a, b, c, d, e, f)                                                                \
    ((struct extents){6, {SIZE(a), SIZE(b), SIZE(c), SIZE(d), SIZE(e), SIZE(f)}})
#define EXTENTS_7(a, b, c, d, e, f, g)                                                             \
    ((struct extents){7, {SIZE(a), SIZE(b), SIZE(c), SIZE(d), SIZE(e), SIZE(f), SIZE(g)}})

struct extents extents_of(const struct shape *shape);
// Of literal extents, simply their shape.
struct shape example_shape(const struct extents *extents);

struct size extents_count(const struct extents *extents);
bool extents_equal(const struct extents *a, const struct extents *b);
bool extents_are_open(const struct extents *extents);
// For messages: as shape_text gives the example.
struct shape_text extents_text(const struct extents *extents);
// For the names of problems and kernels: typical values, with a "~" before each open one.
struct shape_text typical_text(const struct extents *extents);
struct extents with_first_axis(struct size extent, const struct extents *rest);
