#include "daemon/cache_command.h"

#include "base/util.h"
#include "cache/manage.h"
#include "daemon/role.h"
#include "proto/scan.h"

#include <getopt.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char actions[] = "list, verify, prune, clear, export FILE or import FILE";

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
        (struct cache_arguments){argv[optind],     argv[optind + 1], given[CONFIG], given[FOLDER],
                                 given[MAX_BYTES], given[JSON],      given[TUNING], given[ALL]};
    return true;
}

// Labels are clients' text, and an imported file's text is anybody's. Returns the characters.
static int write_text(FILE *stream, const char *text)
{
    int count = 0;
    for (; *text; count++) {
        size_t size = printable_length(text);
        fwrite(size ? text : "?", 1, size ? size : 1, stream);
        text += size ? size : 1;
    }
    return count;
}

static void print_text(const char *text, int width)
{
    width -= write_text(stdout, text);
    printf("%*s", (int)max64(width, 0), "");
}

static void print_count(int64_t count, const char *one, const char *many)
{
    printf("%" PRId64 " %s", count, count == 1 ? one : many);
}

static void print_summary(const char *lead, const struct cache_summary *summary)
{
    fputs(lead, stdout);
    print_count(summary->plans, "plan", "plans");
    if (summary->incomplete)
        printf(" and %" PRId64 " incomplete", summary->incomplete);
    printf(" (%" PRId64 " pinned), ", summary->pinned);
    print_count(summary->binaries, "binary, ", "binaries, ");
    print_count(summary->tuned, "tuned schedule", "tuned schedules");
    printf(", %.1f MiB", (double)summary->bytes / (1 << 20));
    if (summary->model_bytes)
        printf(", and %.1f MiB of precompiled models", (double)summary->model_bytes / (1 << 20));
    putchar('\n');
}

static void print_plan(const struct listed_plan *plan)
{
    char hash[13], used[32] = "";
    struct tm local;
    snprintf(hash, sizeof hash, "%s", plan->hash);
    if (localtime_r(&(time_t){plan->used_at}, &local))
        strftime(used, sizeof used, "%F %H:%M", &local);
    print_text(hash, 12);
    printf("  %7" PRId64 "  %7" PRId64 "  %-16s  %-6s  ", plan->kernels,
           ceil_div(plan->bytes, 1024), used, plan->is_pinned ? "yes" : "no");
    print_text(plan->label, 24);
    fputs("  ", stdout);
    print_text(plan->device, 0);
    fputs(", ", stdout);
    print_text(plan->driver, 0);
    puts(plan->is_complete ? "" : "  (incomplete)");
}

static void print_plans(const struct cache_listing *listing)
{
    if (listing->plans.count > 0)
        printf("%-12s  %7s  %7s  %-16s  %-6s  %-24s  %s\n", "HASH", "KERNELS", "KIB", "LAST USED",
               "PINNED", "LABEL", "DEVICE, DRIVER");
    list_each (plan, &listing->plans)
        print_plan(plan);
    print_summary("", &listing->summary);
}

static void print_trials(const struct cache_listing *listing)
{
    const char *problem = "";
    if (listing->trials.count > 0)
        printf("%-9s %9s %9s %9s %9s  %s\n", "  OUTCOME", "ALONE us", "DEFAULT", "IN GRAPH",
               "RIVAL", "SCHEDULE");
    list_each (trial, &listing->trials) {
        if (strcmp(trial->problem, problem) != 0) {
            print_text(problem = trial->problem, 0);
            putchar('\n');
        }
        fputs("  ", stdout);
        print_text(trial->outcome, 7);
        int64_t times[] = {trial->alone_ns, trial->default_ns, trial->graph_ns, trial->rival_ns};
        for (size_t i = 0; i < COUNT_OF(times); i++)
            times[i] ? printf(" %9.1f", (double)times[i] / 1e3) : printf(" %9s", "-");
        fputs("  ", stdout);
        print_text(trial->schedule, 0);
        putchar('\n');
    }
}

// null where it is not UTF-8.
static json_t *text_json(const char *text)
{
    json_t *string = json_string(text);
    return string ? string : json_null();
}

static json_t *plan_json(const struct listed_plan *plan)
{
    return json_pack("{so so so so sI sI sI sI sb sb}", "hash", text_json(plan->hash), "label",
                     text_json(plan->label), "device", text_json(plan->device), "driver",
                     text_json(plan->driver), "kernels", (json_int_t)plan->kernels, "launches",
                     (json_int_t)plan->launches, "bytes", (json_int_t)plan->bytes, "used_at",
                     (json_int_t)plan->used_at, "pinned", plan->is_pinned, "complete",
                     plan->is_complete);
}

static json_t *trial_json(const struct trial_record *trial)
{
    return json_pack("{so so so sI sI sI sI}", "problem", text_json(trial->problem), "schedule",
                     text_json(trial->schedule), "outcome", text_json(trial->outcome), "alone_ns",
                     (json_int_t)trial->alone_ns, "default_ns", (json_int_t)trial->default_ns,
                     "graph_ns", (json_int_t)trial->graph_ns, "rival_ns",
                     (json_int_t)trial->rival_ns);
}

static void print_json(const struct cache_listing *listing, bool with_trials)
{
    const struct cache_summary *summary = &listing->summary;
    json_t *plans = json_array(), *trials = with_trials ? json_array() : NULL;
    list_each (plan, &listing->plans)
        json_array_append_new(plans, plan_json(plan));
    list_each (trial, &listing->trials)
        json_array_append_new(trials, trial_json(trial));
    json_t *root =
        json_pack("{sI sI sI sI so so*}", "bytes", (json_int_t)summary->bytes, "model_bytes",
                  (json_int_t)summary->model_bytes, "binaries", (json_int_t)summary->binaries,
                  "tuned", (json_int_t)summary->tuned, "plans", plans, "trials", trials);
    json_dumpf(root, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(root);
}

static bool list(const struct cache_arguments *arguments, const char *folder, struct error *error)
{
    struct arena arena = {0};
    struct cache_listing listing;
    bool ok = cache_list(&arena, folder, arguments->tuning, &listing, error);
    if (ok && arguments->json)
        print_json(&listing, arguments->tuning);
    else if (ok)
        (arguments->tuning ? print_trials : print_plans)(&listing);
    arena_free(&arena);
    return ok;
}

static bool is_among(const char *action, const char *words)
{
    const char *found = *action ? strstr(words, action) : NULL;
    return found && found[-1] == ' ' && found[strlen(action)] == ' ' && !strchr(action, ' ');
}

static bool check_arguments(const struct cache_arguments *arguments, struct error *error)
{
    const struct {
        bool is_given;
        const char *what, *actions;
    } rules[] = {
        {arguments->json, "--json", " list "},
        {arguments->tuning, "--tuning", " list "},
        {arguments->all, "--all", " clear "},
        {arguments->max_bytes, "--max-bytes", " prune import "},
        {arguments->operand, "a further argument", " clear export import "},
    };
    const char *action = arguments->action;
    if (!is_among(action, " list verify prune clear export import "))
        return fail(error, ERROR_BAD_REQUEST, "cache takes %s, not '%s'", actions, action);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].is_given && !is_among(action, rules[i].actions))
            return fail(error, ERROR_BAD_REQUEST, "cache %s does not take %s", action,
                        rules[i].what);
    if (arguments->operand ? !*arguments->operand : is_among(action, " export import "))
        return fail(error, ERROR_BAD_REQUEST, "cache %s needs a name after it", action);
    return true;
}

// Returns the words that lead the summary, or NULL after a failure.
static const char *act(const struct cache_arguments *arguments, const struct config *config,
                       struct cache_summary *summary, struct error *error)
{
    const char *action = arguments->action, *operand = arguments->operand;
    const char *folder = config->cache_folder;
    int64_t limit = config->cache_bytes;
    if (strcmp(action, "verify") == 0)
        return cache_verify(folder, summary, error) ? "sound: " : NULL;
    if (strcmp(action, "prune") == 0)
        return cache_prune(folder, limit, config->model_bytes, summary, error) ? "kept " : NULL;
    if (strcmp(action, "clear") == 0)
        return cache_clear(folder, operand, arguments->all, summary, error) ? "kept " : NULL;
    if (strcmp(action, "export") == 0)
        return cache_export(folder, operand, summary, error) ? "exported " : NULL;
    return cache_import(folder, operand, limit, summary, error) ? "imported " : NULL;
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
    if (strcmp(arguments->action, "list") == 0)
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
