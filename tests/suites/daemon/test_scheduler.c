// The shares of the device that the scheduler gives out, on a simulated clock.
#include "base/util.h"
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
        contender_begin_slice(&player->contender);
        contender_charge(&player->contender, player->slice_ns);
        scheduler_end_slice(&scheduler, &player->contender, player->slice_ns);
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

static struct player *begin(void)
{
    struct player *player = (struct player *)scheduler_pick(&scheduler);
    if (player) {
        contender_begin_slice(&player->contender);
        player->contender.is_blocked = true;
    }
    return player;
}

static void end(struct player *player)
{
    scheduler_end_slice(&scheduler, &player->contender, player->slice_ns);
    player->contender.is_blocked = false;
}

// Each has one slice at a time, and those that overlap share the device equally.
static void play_on_streams(struct player *players, int count, int64_t time_ns)
{
    enum { TICK_NS = MS / 100 };
    int64_t left_ns[8] = {0};
    for (int running = 0; time_ns > 0; time_ns -= TICK_NS) {
        for (struct player *player; (player = begin()); running++)
            left_ns[player - players] = player->slice_ns;
        ck_assert_int_gt(running, 0);
        int64_t share_ns = TICK_NS / max64(running, 1);
        for (int i = 0; i < count; i++) {
            if (!players[i].contender.slices)
                continue;
            contender_charge(&players[i].contender, share_ns);
            players[i].got_ns += share_ns;
            if ((left_ns[i] -= share_ns) <= 0) {
                end(&players[i]);
                running--;
            }
        }
    }
}

START_TEST(more_streams_give_a_user_no_more_time)
{
    struct player players[5];
    for (int i = 0; i < 5; i++)
        join(&players[i], i > 0, PRIORITY_NORMAL, MS / 2);
    play_on_streams(players, 5, 1000 * MS);
    for (int i = 0; i < 5; i++)
        assert_got_ms(players[i], i ? 125 : 500);
}
END_TEST

START_TEST(free_streams_give_a_lower_priority_only_what_it_is_owed)
{
    struct player players[5];
    for (int i = 0; i < 5; i++)
        join(&players[i], 0, i ? PRIORITY_NORMAL : PRIORITY_HIGH, 2 * MS);
    play_on_streams(players, 5, 1100 * MS);
    assert_got_ms(players[0], 1000);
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
    tcase_add_test(tcase, more_streams_give_a_user_no_more_time);
    tcase_add_test(tcase, free_streams_give_a_lower_priority_only_what_it_is_owed);
    suite_add_tcase(suite, tcase);
    return suite;
}
