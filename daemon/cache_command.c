#include "daemon/cache_command.h"

#include "base/util.h"
#include "daemon/cache_print.h"
#include "daemon/role.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char actions[] = "list, verify, prune, clear, export FILE or import FILE";
static const char *const names[] = {
    [CACHE_LIST] = "list",   [CACHE_VERIFY] = "verify", [CACHE_PRUNE] = "prune",
    [CACHE_CLEAR] = "clear", [CACHE_EXPORT] = "export", [CACHE_IMPORT] = "import"};

static bool find_action(const char *name, enum cache_action *action, struct error *error)
{
    for (*action = 0; *action < COUNT_OF(names); ++*action)
        if (strcmp(name, names[*action]) == 0)
            return true;
    return fail(error, ERROR_BAD_REQUEST, "cache takes %s, not '%s'", actions, name);
}

bool cache_read_arguments(int argc, char **argv, struct cache_arguments *arguments,
                          struct error *error)
{
    enum { CONFIG, FOLDER, MAX_BYTES, JSON, TUNING, ALL, OPTIONS };
    static const struct option options[OPTIONS + 1] = {
        {"config", required_argument, NULL, CONFIG},
        {"cache-dir", required_argument, NULL, FOLDER},
        {"max-bytes", required_argument, NULL, MAX_BYTES},
        {"json", no_argument, NULL, JSON},
        {"tuning", no_argument, NULL, TUNING},
        {"all", no_argument, NULL, ALL},
    };
    const char *given[OPTIONS] = {0};
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return fail(error, ERROR_BAD_REQUEST, "%s is unknown, or needs a value",
                        argv[optind - 1]);
        given[option] = optarg ? optarg : "";
    }
    if (optind == argc || optind + 2 < argc)
        return fail(error, ERROR_BAD_REQUEST, "cache takes %s", actions);
    *arguments =
        (struct cache_arguments){CACHE_LIST,       argv[optind + 1], given[CONFIG], given[FOLDER],
                                 given[MAX_BYTES], given[JSON],      given[TUNING], given[ALL]};
    return find_action(argv[optind], &arguments->action, error);
}

static bool list(const struct cache_arguments *arguments, const char *folder, struct error *error)
{
    struct arena arena = {0};
    struct cache_listing listing;
    bool ok = cache_list(&arena, folder, arguments->tuning, &listing, error);
    if (ok && arguments->json)
        print_listing_json(&listing, arguments->tuning);
    else if (ok)
        (arguments->tuning ? print_trials : print_plans)(&listing);
    arena_free(&arena);
    return ok;
}

static bool check_arguments(const struct cache_arguments *arguments, struct error *error)
{
    enum cache_action action = arguments->action;
    bool takes_file = action == CACHE_EXPORT || action == CACHE_IMPORT;
    const struct {
        const char *what;
        bool is_given, is_taken;
    } rules[] = {
        {"--json", arguments->json, action == CACHE_LIST},
        {"--tuning", arguments->tuning, action == CACHE_LIST},
        {"--all", arguments->all, action == CACHE_CLEAR},
        {"--max-bytes", arguments->max_bytes, action == CACHE_PRUNE || action == CACHE_IMPORT},
        {"a further argument", arguments->operand, action == CACHE_CLEAR || takes_file},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].is_given && !rules[i].is_taken)
            return fail(error, ERROR_BAD_REQUEST, "cache %s does not take %s", names[action],
                        rules[i].what);
    if (arguments->operand ? !*arguments->operand : takes_file)
        return fail(error, ERROR_BAD_REQUEST, "cache %s needs a name after it", names[action]);
    return true;
}

// Returns the words that lead the summary, or NULL after a failure.
static const char *act(const struct cache_arguments *arguments, const struct config *config,
                       struct cache_summary *summary, struct error *error)
{
    const char *operand = arguments->operand, *folder = config->cache_folder;
    int64_t limit = config->cache_bytes;
    switch (arguments->action) {
    case CACHE_VERIFY:
        return cache_verify(folder, summary, error) ? "sound: " : NULL;
    case CACHE_PRUNE:
        return cache_prune(folder, limit, config->model_bytes, summary, error) ? "kept " : NULL;
    case CACHE_CLEAR:
        return cache_clear(folder, operand, arguments->all, summary, error) ? "kept " : NULL;
    case CACHE_EXPORT:
        return cache_export(folder, operand, summary, error) ? "exported " : NULL;
    default:
        return cache_import(folder, operand, limit, summary, error) ? "imported " : NULL;
    }
}

bool cache_command(const struct cache_arguments *arguments, struct config *config,
                   struct error *error)
{
    if (!check_arguments(arguments, error))
        return false;
    if (arguments->max_bytes && !config_parse_count(arguments->max_bytes, &config->cache_bytes))
        return fail(error, ERROR_BAD_REQUEST, "--max-bytes takes a size such as 200M, not '%s'",
                    arguments->max_bytes);
    if (!*config->cache_folder)
        return fail(error, ERROR_BAD_REQUEST, "the config names no cache folder; pass --cache-dir");
    if (arguments->action == CACHE_LIST)
        return list(arguments, config->cache_folder, error);
    struct cache_summary summary = {0};
    const char *lead = act(arguments, config, &summary, error);
    if (*summary.repair)
        printf("repaired damage, and %s\n", summary.repair);
    if (lead)
        print_summary(lead, &summary);
    return lead;
}

int cache_exit(bool ok, const struct error *error)
{
    if (ok)
        return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    fputs("opfuse: ", stderr);
    write_text(stderr, error->message);
    fputc('\n', stderr);
    return error->code == ERROR_INTERNAL || error->code == ERROR_BUSY ? EXIT_FAILURE : EXIT_REFUSED;
}
