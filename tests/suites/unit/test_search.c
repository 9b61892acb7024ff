// The tuner's search, on a made-up device whose rule is wrong in three ways for every layer.
#include "compile/tuner/tuner.h"
#include "tests/tools/support/support.h"

#include <math.h>
#include <stdlib.h>

enum { LAYERS = 24, SCHEDULES = 32, ROUND = 16, LAYER_NS = 1000000 };
#define BEST_RATIO (0.8 * 0.85 * 0.9)

static double true_ratio(int number)
{
    static const double tiles[] = {1, 1.3, 0.8, 1.1}, groups[] = {1, 1.2, 1.05, 0.85};
    return tiles[number % 4] * groups[number / 4 % 4] * (number / 16 ? 0.9 : 1);
}

static void add_layer(struct tuner *tuner, int layer)
{
    struct arena *arena = tuner->arena;
    struct subject *subject = arena_new(arena, struct subject, 1);
    subject->key = arena_printf(arena, "layer %d", layer);
    subject->graph_ns = LAYER_NS;
    struct candidate *all = arena_new(arena, struct candidate, SCHEDULES);
    for (int i = 0; i < SCHEDULES; i++) {
        all[i] = (struct candidate){subject, all, .rank = i};
        all[i].record.schedule =
            arena_printf(arena, "gemm m0=%d items=%d image=%d", 1 + i % 4, 32 << i / 4 % 4, i / 16);
        list_push(arena, &subject->candidates, &all[i]);
    }
    subject->schedule = all->record.schedule;
    list_push(arena, &tuner->subjects, subject);
}

// Returns how many it timed, each with an error of up to 2%.
static int hold_round(struct tuner *tuner, unsigned *seed)
{
    candidate_list chosen = choose_candidates(tuner, ROUND);
    list_each (candidate, &chosen) {
        struct trial_record *record = &(*candidate)->record;
        double error = 0.98 + 0.04 * rand_r(seed) / RAND_MAX;
        ck_assert_ptr_null(record->outcome);
        record->outcome = "timed";
        record->default_ns = LAYER_NS;
        record->alone_ns = (int64_t)(LAYER_NS * true_ratio((*candidate)->rank) * error);
    }
    return chosen.count;
}

static double ratio_reached(struct tuner *tuner)
{
    candidate_list challengers = choose_challengers(tuner, false);
    double sum = LAYERS - challengers.count;
    list_each (challenger, &challengers)
        sum += true_ratio((*challenger)->rank);
    return sum / LAYERS;
}

START_TEST(what_some_layers_teach_serves_the_others)
{
    struct arena arena = {0};
    struct tuner tuner = {.arena = &arena, .effects_by_name.arena = &arena};
    unsigned seed = 1;
    for (int layer = 0; layer < LAYERS; layer++)
        add_layer(&tuner, layer);
    begin_search(&tuner);
    int timed = 0;
    while (timed < 2 * LAYERS)
        timed += hold_round(&tuner, &seed);
    ck_assert_double_lt(ratio_reached(&tuner), 1.1 * BEST_RATIO);
    for (int count; (count = hold_round(&tuner, &seed));)
        timed += count;
    ck_assert_double_lt(ratio_reached(&tuner), 1.01 * BEST_RATIO);
    ck_assert_int_lt(timed, LAYERS * SCHEDULES / 4);
    arena_free(&arena);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("search");
    TCase *cases = tcase_create("search");
    tcase_add_test(cases, what_some_layers_teach_serves_the_others);
    suite_add_tcase(suite, cases);
    return suite;
}
