#include "daemon/config.h"

#include "base/host_memory.h"
#include "base/utf8.h"
#include "base/util.h"
#include "daemon/ledger.h"
#include "daemon/memory.h"
#include "proto/scan.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define HUGE_COUNT (INT64_C(1) << 56)
#define AT(field) offsetof(struct config, field)

enum { MAX_FILE_BYTES = 1 << 20, DAY_SECONDS = 86400, DAY_MS = 86400000 };

static const struct setting {
    const char *section, *key;
    size_t offset;
    int64_t initial, least, most; // `most` is 0 for text
} settings[] = {
    {"service", "socket", AT(socket), 0, 0, 0},
    {"service", "stop_seconds", AT(stop_seconds), 20, 1, DAY_SECONDS},
    {"cache", "folder", AT(cache_folder), 0, 0, 0},
    {"cache", "seed", AT(seed_cache), 0, 0, 0},
    {"cache", "max_bytes", AT(cache_bytes), 512 * MIB, 0, HUGE_COUNT},
    {"cache", "model_bytes", AT(model_bytes), 4 * GIB, 0, HUGE_COUNT},
    {"request", "frame_bytes", AT(frame_bytes), GIB, 1024, 2 * GIB - 1},
    {"request", "nesting", AT(nesting), SCAN_MAX_DEPTH, 4, SCAN_MAX_DEPTH},
    {"request", "nodes", AT(nodes), 200000, 0, INT32_MAX},
    {"request", "tensor_bytes", AT(tensor_bytes), 4 * GIB, 0, HUGE_COUNT},
    {"request", "loop_trips", AT(loop_trips), 100000, 1, INT32_MAX - 1},
    {"compile", "seconds", AT(compile_seconds), 600, 1, DAY_SECONDS},
    {"compile", "memory_bytes", AT(compile_bytes), HUGE_COUNT, 0, HUGE_COUNT},
    {"compile", "lookups", AT(lookups), 4, 1, MAX_HELPERS_A_LANE},
    {"compile", "builds", AT(builds), 2, 1, MAX_HELPERS_A_LANE},
    {"compile", "builders", AT(builders), 0, 0, 256},
    {"compile", "nice", AT(build_nice), 5, 0, 19},
    {"executor", "device", AT(device), 0, 0, 0},
    {"executor", "gpu_wait_seconds", AT(gpu_wait_seconds), 60, 0, INT32_MAX},
    {"executor", "slice_us", AT(slice_us), 2000, 0, 10000000},
    {"executor", "poll_us", AT(poll_us), 2000, 0, 1000000},
    {"executor", "streams", AT(streams), 0, 0, LEDGER_SLICES},
    {"executor", "plans", AT(plans), 16, 2, 1024},
    {"executor", "shrink_ms", AT(shrink_ms), 5000, 10, DAY_MS},
    {"executor", "fence_ms", AT(fence_ms), 2000, 1, DAY_MS},
    {"executor", "hang_ms", AT(hang_ms), 10000, 100, DAY_MS},
    {"executor", "strikes", AT(strikes), 3, 1, 1000000},
    {"executor", "refusal_seconds", AT(refusal_seconds), 300, 0, DAY_SECONDS},
};

// For a connection, a user and the daemon.
static const int64_t default_limits[RESOURCE_COUNT][SCOPE_COUNT] = {
    [RESOURCE_CONNECTIONS] = {0, 256, 1024},
    [RESOURCE_HANDLES] = {1024, 4096, 16384},
    [RESOURCE_CHANNELS] = {16, 512, 2048},
    [RESOURCE_BUFFER_BYTES] = {16 * GIB, 32 * GIB, 64 * GIB},
    [RESOURCE_DEVICE_BYTES] = {0, 0, 0}, // config_fit_device sets the last
    [RESOURCE_QUEUED_RUNS] = {1024, 4096, 16384},
    [RESOURCE_QUEUED_LOADS] = {64, 256, 1024},
    [RESOURCE_REQUEST_BYTES] = {2 * GIB, 4 * GIB, 8 * GIB},
    [RESOURCE_UNREAD_BYTES] = {MIB, 16 * MIB, 64 * MIB},
};

#define LIMIT(scope, resource) AT(limits[SCOPE_##scope][RESOURCE_##resource])

// Defaults that follow the host's memory: so many for each `per` bytes of it, from `least` up to
// the figure in the tables above.
static const struct share {
    size_t offset;
    int64_t count, per, least;
} shares[] = {
    {AT(lookups), 1, 768 * MIB, 1},
    {AT(builds), 1, 1536 * MIB, 1},
    {AT(compile_bytes), 1, 2, 1},
    {AT(tensor_bytes), 1, 2, 1},
    {AT(frame_bytes), 1, 4, 1024},
    {LIMIT(CONNECTION, REQUEST_BYTES), 1, 4, 1},
    {LIMIT(USER, REQUEST_BYTES), 3, 8, 1},
    {LIMIT(DAEMON, REQUEST_BYTES), 1, 2, 1},
    {LIMIT(CONNECTION, BUFFER_BYTES), 1, 1, 1},
    {LIMIT(USER, BUFFER_BYTES), 1, 1, 1},
    {LIMIT(DAEMON, BUFFER_BYTES), 1, 1, 1},
};

struct account account_under(struct account *parent, const struct config *config)
{
    enum scope scope = parent->scope == SCOPE_DAEMON ? SCOPE_USER : SCOPE_CONNECTION;
    return (struct account){.parent = parent, .scope = scope, .limits = config->limits[scope]};
}

static void *field_at(struct config *config, size_t offset)
{
    return (char *)config + offset;
}

void config_defaults_for(struct config *config, int64_t host_bytes)
{
    *config = (struct config){.socket = "/run/opfuse/opfuse.sock",
                              .cache_folder = "/var/cache/opfuse",
                              .host_bytes = host_bytes};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].most)
            *(int64_t *)field_at(config, settings[i].offset) = settings[i].initial;
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        for (int resource = 0; resource < RESOURCE_COUNT; resource++)
            config->limits[scope][resource] = default_limits[resource][scope];
    for (const struct share *share = shares; share < shares + COUNT_OF(shares); share++) {
        int64_t *value = field_at(config, share->offset);
        *value = min64(*value, max64(host_bytes / share->per * share->count, share->least));
    }
}

void config_defaults(struct config *config)
{
    config_defaults_for(config, host_memory());
}

// A driver knows nothing of cgroups, and may offer nearly all of the host's memory.
void config_fit_device(struct config *config, const struct target *target)
{
    int64_t *limit = &config->limits[SCOPE_DAEMON][RESOURCE_DEVICE_BYTES];
    if (!*limit)
        *limit = target->is_cpu || target->shares_host_memory
                     ? min64(target->global_bytes, config->host_bytes / 2)
                     : target->global_bytes;
}

static bool find_limit(const char *section, const char *key, struct setting *setting)
{
    for (size_t scope = 0; scope < SCOPE_COUNT; scope++)
        for (size_t resource = 0; resource < RESOURCE_COUNT; resource++) {
            if (strcmp(section, scope_names[scope]) != 0 ||
                strcmp(key, resource_names[resource]) != 0)
                continue;
            size_t offset = AT(limits) + (scope * RESOURCE_COUNT + resource) * sizeof(int64_t);
            *setting = (struct setting){section, key, offset, 0, 0, HUGE_COUNT};
            return scope != SCOPE_CONNECTION || resource != RESOURCE_CONNECTIONS;
        }
    return false;
}

static bool find_setting(const char *section, const char *key, struct setting *setting)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcmp(section, settings[i].section) == 0 && strcmp(key, settings[i].key) == 0) {
            *setting = settings[i];
            return true;
        }
    return find_limit(section, key, setting);
}

// Digits, then perhaps K, M, G or T for a power of 1024.
bool config_parse_count(const char *text, int64_t *count)
{
    static const char units[] = "KMGT";
    char *end;
    long long digits = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || end[unit ? 1 : 0] || digits > HUGE_COUNT >> shift)
        return false;
    *count = digits << shift;
    return true;
}

static bool apply(struct config *config, const char *section, const char *key, const char *value,
                  struct error *error)
{
    struct setting setting;
    if (!find_setting(section, key, &setting))
        return fail(error, ERROR_BAD_REQUEST, "unknown setting \"%s\" in [%s]", key, section);
    if (!setting.most) {
        snprintf(field_at(config, setting.offset), CONFIG_TEXT_BYTES, "%s", value);
        return true;
    }
    int64_t count;
    if (strcmp(value, "auto") == 0) {
        struct config defaults;
        config_defaults_for(&defaults, config->host_bytes);
        count = *(int64_t *)field_at(&defaults, setting.offset);
    } else if (!config_parse_count(value, &count) || count < setting.least || count > setting.most)
        return fail(error, ERROR_BAD_REQUEST,
                    "%s must be a whole number from %" PRId64 " to %" PRId64
                    ", which may end in K, M, G or T, not \"%s\"",
                    key, setting.least, setting.most, value);
    *(int64_t *)field_at(config, setting.offset) = count;
    return true;
}

struct parser {
    struct config *config;
    const char *rest;
    int line;
    struct error *error;
};

// A comment starts at a # or a ; that begins a word.
static size_t length_before_comment(const char *line, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((line[i] == '#' || line[i] == ';') && (i == 0 || isblank((unsigned char)line[i - 1])))
            return i;
    return length;
}

// inih would pass over the first in silence, and make the second part of a name or a value.
static bool check_line(const char *line, struct error *error)
{
    const char *end = *line == '[' ? strchr(line, ']') : NULL;
    if (end && end[1 + strspn(end + 1, " \t")])
        return fail(error, ERROR_BAD_REQUEST, "a [section] needs a line to itself");
    return !strstr(line, "\xc2\xa0") ||
           fail(error, ERROR_BAD_REQUEST, "a no-break space (U+00A0): type a plain space instead");
}

// inih would take an indented line to continue the one before, and a long line for two.
static char *next_line(char *line, int capacity, void *context)
{
    struct parser *parser = context;
    if (!*parser->rest || parser->error->code)
        return NULL;
    const char *start = parser->rest + strspn(parser->rest, " \t\f\v");
    size_t length = strcspn(start, "\r\n");
    parser->rest = start + length + (start[length] == '\r');
    parser->rest += *parser->rest == '\n';
    parser->line++;
    length = length_before_comment(start, length);
    if (length >= (size_t)capacity) {
        fail(parser->error, ERROR_BAD_REQUEST, "longer than %d bytes", capacity - 1);
        return NULL;
    }
    memcpy(line, start, length);
    line[length] = '\0';
    return check_line(line, parser->error) ? line : NULL;
}

static int on_setting(void *context, const char *section, const char *key, const char *value)
{
    struct parser *parser = context;
    int length = (int)strlen(value);
    int quoted = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
    if (length && strchr("\"'", *value) && !quoted)
        return fail(
            parser->error, ERROR_BAD_REQUEST,
            "the quote is not closed; a # or a ; after a space starts a comment, even there");
    char bare[CONFIG_TEXT_BYTES];
    snprintf(bare, sizeof bare, "%.*s", length - 2 * quoted, value + quoted);
    return apply(parser->config, section, key, bare, parser->error);
}

bool config_parse(struct config *config, const void *bytes, size_t size, struct error *error)
{
    char *text = utf8_from_file_bytes(bytes, size, error);
    if (!text)
        return false;
    error->code = ERROR_NONE;
    struct parser parser = {.config = config, .rest = text, .error = error};
    int bad_line = ini_parse_stream(next_line, &parser, on_setting, &parser);
    free(text);
    if (bad_line && (!error->code || bad_line < parser.line))
        return fail(error, ERROR_BAD_REQUEST, "line %d: expected [section] or key = value",
                    bad_line);
    return !error->code || fail_in(error, "line %d", parser.line);
}

static bool read_stream(struct config *config, FILE *file, struct error *error)
{
    char *bytes = allocate(MAX_FILE_BYTES, 1);
    size_t size = fread(bytes, 1, MAX_FILE_BYTES, file);
    bool ok = false;
    if (ferror(file))
        fail(error, ERROR_BAD_REQUEST, "%s", strerror(errno));
    else if (size == MAX_FILE_BYTES)
        fail(error, ERROR_BAD_REQUEST, "too large for a config file");
    else
        ok = config_parse(config, bytes, size, error);
    free(bytes);
    return ok;
}

bool config_read(struct config *config, const char *path, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(error, ERROR_BAD_REQUEST, "%s: %s", path, strerror(errno));
    bool ok = read_stream(config, file, error);
    fclose(file);
    return ok || fail_in(error, "%s", path);
}
