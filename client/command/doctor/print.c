// The report as text. It is read off the JSON, so the two cannot disagree.
#include "client/command/doctor/parts.h"
#include "client/command/terminal.h"

#include <string.h>

enum { MARGIN = 12, WIDTH = 100 };

#define each_of(item, list)                                                                        \
    for (size_t at_##item = 0; (item = json_array_get(list, at_##item)); at_##item++)

static const char *text(const json_t *map, const char *key)
{
    const char *value = json_string_value(json_object_get(map, key));
    return value ? value : "";
}

static double number(const json_t *map, const char *key)
{
    return json_number_value(json_object_get(map, key));
}

static void label(const char *name)
{
    printf("%-*s", MARGIN, name);
}

static bool lists(const json_t *list, const json_t *wanted)
{
    const json_t *item;
    each_of (item, list) {
        if (json_equal(item, wanted))
            return true;
    }
    return false;
}

static void print_words(const char *name, const json_t *words)
{
    const json_t *word;
    size_t column = MARGIN;
    label(name);
    each_of (word, words) {
        if (column > MARGIN && column + json_string_length(word) >= WIDTH) {
            printf("\n%*s", MARGIN, "");
            column = MARGIN;
        }
        column += (size_t)printf("%s%s", column > MARGIN ? " " : "", json_string_value(word));
    }
    putchar('\n');
}

static void print_pairs(const char *name, const json_t *list, const char *first, const char *second)
{
    const json_t *item;
    if (!json_array_size(list))
        printf("%-*snone\n", MARGIN, name);
    each_of (item, list) {
        label(at_item ? "" : name);
        printf("%s%s%s\n", text(item, first), *text(item, second) ? ": " : "", text(item, second));
    }
}

static void print_devices(const json_t *devices)
{
    const json_t *device;
    if (!json_array_size(devices))
        printf("%-*snone\n", MARGIN, "devices");
    each_of (device, devices) {
        label(at_device ? "" : "devices");
        printf("%zu  %s (%s)\n%*s%s %s; %.0f compute units, %.1f GB\n", at_device,
               text(device, "name"), text(device, "kind"), MARGIN + 3, "", text(device, "platform"),
               text(device, "driver"), number(device, "compute_units"),
               number(device, "global_bytes") / 1e9);
    }
}

static void print_service(const json_t *service)
{
    label("service");
    if (json_is_object(service))
        printf("opfused %s on %s; %s, restarts %.0f\n", text(service, "release"),
               *text(service, "device") ? text(service, "device") : "no device",
               text(service, "state"), number(service, "restarts"));
    else
        puts("none answers");
}

void print_setup(const json_t *report)
{
    const json_t *system = json_object_get(report, "system");
    const json_t *device = json_object_get(report, "device");
    printf("%-*s%s\n", MARGIN, "opfuse", text(report, "release"));
    printf("%-*s%s%sLinux %s, %s\n", MARGIN, "system", text(system, "os"),
           *text(system, "os") ? ", " : "", text(system, "kernel"), text(system, "machine"));
    if (*text(system, "board"))
        printf("%-*s%s\n", MARGIN, "board", text(system, "board"));
    print_pairs("GPUs", json_object_get(report, "gpus"), "name", "node");
    print_pairs("drivers", json_object_get(report, "icds"), "file", "library");
    if (*text(report, "mesa"))
        printf("%-*s%s\n", MARGIN, "Mesa", text(report, "mesa"));
    const char *variable;
    json_t *value;
    json_object_foreach(json_object_get(report, "environment"), variable, value)
        printf("%-*s%s=%s\n", MARGIN, "set", variable, json_string_value(value));
    print_devices(json_object_get(report, "devices"));
    print_service(json_object_get(report, "service"));
    if (!device)
        return;
    printf("%-*s%s, with %s\n%*s%s\n", MARGIN, "testing", text(device, "name"),
           text(device, "known_as"), MARGIN, "", text(device, "version"));
    print_words("extensions", json_object_get(device, "extensions"));
}

// Both lists hold the same samples once for each precision.
static size_t count_samples(const json_t *rows)
{
    size_t count = 0;
    while (count < json_array_size(rows) && strcmp(text(json_array_get(rows, count), "precision"),
                                                   text(json_array_get(rows, 0), "precision")) == 0)
        count++;
    return count;
}

static void print_families(const json_t *families)
{
    const json_t *family;
    each_of (family, families)
        printf("%s%s", at_family ? " " : "  ", json_string_value(family));
    putchar('\n');
}

static void print_verdict(const json_t *check)
{
    const char *verdict = text(check, "verdict");
    if (strcmp(verdict, "ok") == 0)
        printf(" %9.1e", number(check, "error"));
    else
        printf(" %s%9s%s", style(stdout, STYLE_BAD), *verdict == 'w' ? "WRONG" : verdict,
               style(stdout, STYLE_PLAIN));
}

void print_results(const json_t *report)
{
    const json_t *checks = json_object_get(report, "checks"), *family;
    size_t samples = count_samples(checks), count = json_array_size(checks);
    if (!samples)
        return;
    printf("\n%-24s", "Errors against the host");
    for (size_t i = 0; i < count; i += samples)
        printf(" %9s", text(json_array_get(checks, i), "precision"));
    puts("  families");
    for (size_t sample = 0; sample < samples; sample++) {
        json_t *families = json_array();
        printf("  %-22s", text(json_array_get(checks, sample), "name"));
        for (size_t i = sample; i < count; i += samples) {
            const json_t *check = json_array_get(checks, i);
            print_verdict(check);
            each_of (family, json_object_get(check, "families")) {
                if (!lists(families, family))
                    json_array_append_new(families, json_deep_copy(family));
            }
        }
        print_families(families);
        json_decref(families);
    }
}

void print_speed(const json_t *report)
{
    const json_t *peaks = json_object_get(report, "peaks"), *layer;
    if (!peaks)
        return;
    printf("\n%-*s%.1f GFLOP/s in single", MARGIN, "Peaks", number(peaks, "gflops"));
    if (number(peaks, "half_gflops") > 0)
        printf(", %.1f in half", number(peaks, "half_gflops"));
    printf("; memory %.1f GB/s; a launch %.1f us\n", number(peaks, "memory_gbps"),
           number(peaks, "chained_launch_us"));
    printf("\n%-39s %9s %8s %7s  %s\n", "Layers", "us", "GFLOP/s", "GB/s", "share of the peak");
    each_of (layer, json_object_get(report, "layers")) {
        printf("  %-28s %-8s %9.1f %8.1f %7.1f %4.0f%% %-10s", text(layer, "name"),
               text(layer, "precision"), number(layer, "time_us"), number(layer, "gflop_per_s"),
               number(layer, "gb_per_s"), 100 * number(layer, "share"), text(layer, "bound"));
        print_families(json_object_get(layer, "families"));
    }
}

void print_findings(const json_t *report)
{
    const json_t *findings = json_object_get(report, "findings"), *finding;
    if (!json_array_size(findings))
        printf("\n%sNo problem was found.%s\n", style(stdout, STYLE_GOOD),
               style(stdout, STYLE_PLAIN));
    each_of (finding, findings) {
        bool is_problem = json_is_true(json_object_get(finding, "problem"));
        printf("%s%s%-*s%s%s: %s\n", at_finding ? "" : "\n",
               style(stdout, is_problem ? STYLE_BAD : STYLE_BOLD), MARGIN,
               is_problem ? "PROBLEM" : "note", style(stdout, STYLE_PLAIN),
               text(finding, "subject"), text(finding, "text"));
        if (*text(finding, "remedy"))
            printf("%*s%s\n", MARGIN, "try: ", text(finding, "remedy"));
    }
}
