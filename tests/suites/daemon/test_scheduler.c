// The shares of the device that the scheduler gives out, on a simulated clock.
#include "daemon/executor/scheduler.h"
#include "tests/tools/support/support.h"

enum { MS = 1000000 };

struct player {
    struct contender contender;
    int64_t slice_ns, got_ns;
};

static struct scheduler scheduler;
static struct share users[3];

static void set_up(void)
{
    scheduler_init(&scheduler);
    memset(users, 0, sizeof users);
}

static void join(struct player *player, int user, enum priority priority, int64_t slice_ns)
{
    *player = (struct player){{.priority = priority, .user = &users[user]}, slice_ns, 0};
    scheduler_add(&scheduler, &player->contender);
}

static void play(int64_t time_ns)
{
    while (time_ns > 0) {
        struct player *player = (struct player *)scheduler_pick(&scheduler);
        scheduler_charge(&scheduler, &player->contender, player->slice_ns);
        player->got_ns += player->slice_ns;
        time_ns -= player->slice_ns;
    }
}

#define assert_got_ms(player, ms) ck_assert_double_eq_tol((double)(player).got_ns / MS, ms, 6)

START_TEST(users_share_equally_however_many_connections_they_open)
{
    struct player one, many[4];
    join(&one, 0, PRIORITY_NORMAL, MS / 50);
    for (int i = 0; i < 4; i++)
        join(&many[i], 1, PRIORITY_NORMAL, MS / 2 * (i + 1));
    play(1000 * MS);
    assert_got_ms(one, 500);
    for (int i = 0; i < 4; i++)
        assert_got_ms(many[i], 125);
}
END_TEST

START_TEST(idleness_saves_nothing_up)
{
    struct player early, late;
    join(&early, 0, PRIORITY_NORMAL, MS);
    play(1000 * MS);
    join(&late, _i, PRIORITY_NORMAL, MS);
    play(100 * MS);
    assert_got_ms(late, 50);
}
END_TEST

START_TEST(lower_priorities_keep_a_small_share)
{
    struct player low, normal, high;
    join(&low, 0, PRIORITY_LOW, 2 * MS);
    join(&normal, 1, PRIORITY_NORMAL, 2 * MS);
    join(&high, 2, PRIORITY_HIGH, MS / 10);
    play(1155 * MS);
    assert_got_ms(high, 1000);
    assert_got_ms(normal, 100);
    assert_got_ms(low, 55);
}
END_TEST

START_TEST(an_urgent_run_is_next)
{
    struct player low, high;
    join(&low, 0, PRIORITY_LOW, 2 * MS);
    for (int i = 0; i < 1000; i++) {
        play(2 * MS);
        join(&high, 1, PRIORITY_HIGH, MS);
        play(MS);
        ck_assert_int_eq(high.got_ns, MS);
        scheduler_remove(&scheduler, &high.contender);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("scheduler");
    TCase *tcase = tcase_create("shares");
    tcase_add_checked_fixture(tcase, set_up, NULL);
    tcase_add_test(tcase, users_share_equally_however_many_connections_they_open);
    tcase_add_loop_test(tcase, idleness_saves_nothing_up, 0, 2);
    tcase_add_test(tcase, lower_priorities_keep_a_small_share);
    tcase_add_test(tcase, an_urgent_run_is_next);
    suite_add_tcase(suite, tcase);
    return suite;
}
