// The lost parts of a device buffer, against a flag for each byte.
#include "daemon/executor/losses.h"
#include "tests/tools/support/support.h"

#include <stdlib.h>
#include <string.h>

enum { BYTES = 200, TURNS = 5000, MANY = 3000 };

static struct extent random_extent(unsigned *seed)
{
    size_t offset = (size_t)rand_r(seed) % BYTES, size = (size_t)rand_r(seed) % 30;
    return (struct extent){offset, offset + size < BYTES ? size : BYTES - offset};
}

START_TEST(they_are_exact)
{
    struct losses losses = {0};
    bool is_lost[BYTES] = {0};
    unsigned seed = 1;
    int mistakes = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        struct extent changed = random_extent(&seed), read = random_extent(&seed);
        bool loses = turn % 3 == 0;
        (loses ? losses_add : losses_remove)(&losses, changed);
        memset(is_lost + changed.offset, loses, changed.size);
        mistakes += losses_touch(&losses, read) != !!memchr(is_lost + read.offset, true, read.size);
    }
    ck_assert_int_eq(mistakes, 0);
    losses_free(&losses);
}
END_TEST

START_TEST(too_many_are_bounded_and_stay_lost)
{
    struct losses added = {0}, split = {0};
    losses_add(&split, (struct extent){0, (size_t)2 * MANY});
    for (size_t i = 0; i < MANY; i++) {
        losses_add(&added, (struct extent){2 * i, 1});
        losses_remove(&split, (struct extent){2 * i + 1, 1});
    }
    ck_assert(added.count < MANY && split.count < MANY);
    for (size_t i = 0; i < MANY; i++)
        ck_assert(losses_touch(&added, (struct extent){2 * i, 1}) &&
                  losses_touch(&split, (struct extent){2 * i, 1}));
    losses_free(&added);
    losses_free(&split);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("losses");
    TCase *cases = tcase_create("losses");
    tcase_add_test(cases, they_are_exact);
    tcase_add_test(cases, too_many_are_bounded_and_stay_lost);
    suite_add_tcase(suite, cases);
    return suite;
}
