// Reading the config file.
#include "base/text.h"
#include "base/util.h"
#include "daemon/config.h"
#include "tests/tools/support/support.h"

#include <ctype.h>
#include <stdio.h>

static struct config parsed(const void *bytes, size_t size)
{
    struct config config;
    struct error error;
    config_defaults(&config);
    ck_assert_msg(config_parse(&config, bytes, size, &error), "%s", error.message);
    return config;
}

// Starts from zeros, so that a setting which the file lacks shows too.
START_TEST(the_shipped_file_states_the_defaults)
{
    FILE *file = fopen("daemon/opfused.conf", "r");
    ck_assert_ptr_nonnull(file);
    struct text text = {.arena = test_arena()};
    for (char line[256]; fgets(line, sizeof line, file);)
        text_append(&text, line + (line[0] == '#' && islower((unsigned char)line[1])));
    fclose(file);
    struct config defaults, stated = {0};
    struct error error;
    config_defaults(&defaults);
    stated.host_bytes = defaults.host_bytes;
    ck_assert_msg(config_parse(&stated, text.bytes, text.length, &error), "%s", error.message);
    ck_assert_mem_eq(&stated, &defaults, sizeof defaults);
}
END_TEST

#define GIB (INT64_C(1) << 30)

START_TEST(defaults_follow_the_memory)
{
    struct config board, server;
    config_defaults_for(&board, 2 * GIB);
    config_defaults_for(&server, 128 * GIB);
    ck_assert(board.lookups == 2 && board.builds == 1 && board.compile_bytes == GIB);
    ck_assert(board.frame_bytes == GIB / 2 && board.tensor_bytes == GIB);
    ck_assert_int_eq(board.limits[SCOPE_DAEMON][RESOURCE_REQUEST_BYTES], GIB);
    ck_assert_int_eq(board.limits[SCOPE_DAEMON][RESOURCE_BUFFER_BYTES], 2 * GIB);
    ck_assert(server.lookups == 4 && server.builds == 2 && server.frame_bytes == GIB);

    struct config with_card = board;
    config_fit_device(&board, &(struct target){.global_bytes = 8 * GIB, .is_cpu = true});
    config_fit_device(&with_card, &(struct target){.global_bytes = 8 * GIB});
    ck_assert_int_eq(board.limits[SCOPE_DAEMON][RESOURCE_DEVICE_BYTES], GIB);
    ck_assert_int_eq(with_card.limits[SCOPE_DAEMON][RESOURCE_DEVICE_BYTES], 8 * GIB);
}
END_TEST

START_TEST(a_number_replaces_a_default_that_follows_the_memory)
{
    static const char text[] =
        "[compile]\nmemory_bytes = 8G\nlookups = 4\nbuilds = 2\nbuilds = auto";
    struct config config;
    struct error error;
    config_defaults_for(&config, 2 * GIB);
    ck_assert(config_parse(&config, text, strlen(text), &error));
    ck_assert(config.compile_bytes == 8 * GIB && config.lookups == 4 && config.builds == 1);
}
END_TEST

static const char sample[] = "[cache]\r\n  folder = \"/my models/x\" \r\r"
                             "max_bytes=3g # plenty\r\n[user]\r\n\thandles = 7";

static void check_sample(const struct config *config)
{
    ck_assert_str_eq(config->cache_folder, "/my models/x");
    ck_assert_int_eq(config->cache_bytes, INT64_C(3) << 30);
    ck_assert_int_eq(config->limits[SCOPE_USER][RESOURCE_HANDLES], 7);
}

START_TEST(a_file_is_read_as_editors_save_it)
{
    const char *marked = arena_printf(test_arena(), "\xef\xbb\xbf%s", sample);
    struct config config = parsed(marked, strlen(marked));
    check_sample(&config);
    for (int big = 0; big < 2; big++) {
        uint8_t wide[2 * sizeof sample] = {big ? 0xfe : 0xff, big ? 0xff : 0xfe};
        for (size_t i = 0; sample[i]; i++)
            wide[2 + 2 * i + big] = (uint8_t)sample[i];
        config = parsed(wide, sizeof wide);
        check_sample(&config);
    }
}
END_TEST

static const char *const mistakes[][2] = {
    {"[cache]\n\nmax_byte = 1", "line 3: unknown setting \"max_byte\" in [cache]"},
    {"[connection]\nconnections = 1", "line 2: unknown setting"},
    {"[cache]\nmax_bytes = 1.5G", "line 2: max_bytes must be a whole number"},
    {"[cache]\nmax_bytes = -1", "line 2: max_bytes must be"},
    {"[cache]\nmax_bytes = 99999999999T", "line 2: max_bytes must be"},
    {"[compile]\nbuilds = 0", "from 1 to 16"},
    {"[cache] max_bytes = 1", "line 1: a [section] needs a line to itself"},
    {"[cache]\r\nfolder =\xc2\xa0/x", "line 2: a no-break space"},
    {"[cache]\nfolder = \"/models #2\"", "line 2: the quote is not closed"},
    {"[cache\nmax_bytes = 1", "line 1: expected [section]"},
};

START_TEST(a_mistake_is_named_with_its_line)
{
    struct config config;
    struct error error;
    config_defaults(&config);
    ck_assert(!config_parse(&config, mistakes[_i][0], strlen(mistakes[_i][0]), &error));
    ck_assert_msg(strstr(error.message, mistakes[_i][1]), "%s", error.message);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("config");
    TCase *tcase = tcase_create("files");
    tcase_add_test(tcase, the_shipped_file_states_the_defaults);
    tcase_add_test(tcase, defaults_follow_the_memory);
    tcase_add_test(tcase, a_number_replaces_a_default_that_follows_the_memory);
    tcase_add_test(tcase, a_file_is_read_as_editors_save_it);
    tcase_add_loop_test(tcase, a_mistake_is_named_with_its_line, 0, COUNT_OF(mistakes));
    suite_add_tcase(suite, tcase);
    return suite;
}
