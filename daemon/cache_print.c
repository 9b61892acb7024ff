#include "daemon/cache_print.h"

#include "base/util.h"
#include "proto/scan.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

// Labels are clients' text, and an imported file's text is anybody's.
int write_text(FILE *stream, const char *text)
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

void print_summary(const char *lead, const struct cache_summary *summary)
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

void print_plans(const struct cache_listing *listing)
{
    if (listing->plans.count > 0)
        printf("%-12s  %7s  %7s  %-16s  %-6s  %-24s  %s\n", "HASH", "KERNELS", "KIB", "LAST USED",
               "PINNED", "LABEL", "DEVICE, DRIVER");
    list_each (plan, &listing->plans)
        print_plan(plan);
    print_summary("", &listing->summary);
}

void print_trials(const struct cache_listing *listing)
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

void print_listing_json(const struct cache_listing *listing, bool with_trials)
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
