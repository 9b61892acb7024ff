// The arena's blocks never overlap while they are live, and waste little.
#include "passes/memory.h"
#include "tests/tools/support/support.h"

static struct arena_use place(struct block *blocks, int count)
{
    struct block **pointers = arena_new(test_arena(), struct block *, (size_t)count);
    int launches = 0;
    for (int i = 0; i < count; i++) {
        pointers[i] = &blocks[i];
        launches = blocks[i].last >= launches ? blocks[i].last + 1 : launches;
    }
    return place_blocks(pointers, count, launches);
}

static bool collide(const struct block *a, const struct block *b)
{
    return a->first <= b->last && b->first <= a->last && a->offset < b->offset + b->bytes &&
           b->offset < a->offset + a->bytes;
}

START_TEST(live_blocks_are_apart)
{
    // Odd seeds keep so many blocks live that they are placed as they come.
    enum { COUNT = 600 };
    struct block blocks[COUNT];
    uint32_t state = (uint32_t)_i;
    for (int i = 0; i < COUNT; i++) {
        state = state * 1664525U + 1013904223U;
        int life = (int)(state >> 8) % (_i % 2 ? 150 : i % 10 ? 3 : 40);
        blocks[i] =
            (struct block){128 * (1 + (int64_t)(state >> 24)), i / 2, i / 2 + life, .offset = -1};
    }
    struct arena_use use = place(blocks, COUNT);
    int faults = 0;
    for (int i = 0; i < COUNT; i++) {
        faults += blocks[i].offset < 0 || blocks[i].offset % 128 != 0 ||
                  blocks[i].offset + blocks[i].bytes > use.bytes;
        for (int j = 0; j < i; j++)
            faults += collide(&blocks[i], &blocks[j]);
    }
    ck_assert_int_eq(faults, 0);
    ck_assert_int_ge(use.bytes, use.live_bytes);
    ck_assert_int_le(use.bytes, use.live_bytes * 6 / 5);
}
END_TEST

// Largest first puts both large blocks at the bottom, and then needs room for three.
START_TEST(a_chain_needs_only_its_largest_pair)
{
    struct block blocks[] = {
        {640, 0, .last = 1}, {384, 1, .last = 2}, {384, 2, .last = 3}, {640, 3, .last = 4}};
    struct arena_use use = place(blocks, 4);
    ck_assert_int_eq(use.live_bytes, 1024);
    ck_assert_int_eq(use.bytes, 1024);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory");
    TCase *tcase = tcase_create("memory");
    tcase_add_loop_test(tcase, live_blocks_are_apart, 0, 10);
    tcase_add_test(tcase, a_chain_needs_only_its_largest_pair);
    suite_add_tcase(suite, tcase);
    return suite;
}
