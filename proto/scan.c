#include "proto/scan.h"

#include <string.h>

enum token_kind { INVALID, SCALAR, STRING, BINARY, ARRAY, MAP };

struct token {
    enum token_kind kind;
    uint8_t count_bytes; // of the big-endian count after the first byte
    uint8_t extra;       // further bytes, before any that the count covers
    uint64_t count;
};

// For first bytes from 0xc0 to 0xdf.
static const struct token formats[32] = {
    {SCALAR, 0, 0, 0}, {INVALID, 0, 0, 0}, {SCALAR, 0, 0, 0}, {SCALAR, 0, 0, 0}, // nil, bool
    {BINARY, 1, 0, 0}, {BINARY, 2, 0, 0},  {BINARY, 4, 0, 0},                    // bin
    {BINARY, 1, 1, 0}, {BINARY, 2, 1, 0},  {BINARY, 4, 1, 0},                    // ext
    {SCALAR, 0, 4, 0}, {SCALAR, 0, 8, 0},                                        // float
    {SCALAR, 0, 1, 0}, {SCALAR, 0, 2, 0},  {SCALAR, 0, 4, 0}, {SCALAR, 0, 8, 0}, // uint
    {SCALAR, 0, 1, 0}, {SCALAR, 0, 2, 0},  {SCALAR, 0, 4, 0}, {SCALAR, 0, 8, 0}, // int
    {SCALAR, 0, 2, 0}, {SCALAR, 0, 3, 0},  {SCALAR, 0, 5, 0},                    // fixext
    {SCALAR, 0, 9, 0}, {SCALAR, 0, 17, 0},                                       // fixext
    {STRING, 1, 0, 0}, {STRING, 2, 0, 0},  {STRING, 4, 0, 0},                    // str
    {ARRAY, 2, 0, 0},  {ARRAY, 4, 0, 0},   {MAP, 2, 0, 0},    {MAP, 4, 0, 0},
};

static struct token token_of(uint8_t first)
{
    if (first < 0x80 || first >= 0xe0)
        return (struct token){.kind = SCALAR};
    if (first >= 0xc0)
        return formats[first - 0xc0];
    if (first >= 0xa0)
        return (struct token){.kind = STRING, .count = first & 31};
    return (struct token){.kind = first >= 0x90 ? ARRAY : MAP, .count = first & 15};
}

// Returns the token's size, which exceeds `available` where it has not all come.
static uint64_t read_token(const uint8_t *bytes, size_t available, struct token *token)
{
    *token = token_of(bytes[0]);
    uint64_t size = 1U + token->count_bytes + token->extra;
    if (size > available)
        return size;
    for (int i = 0; i < token->count_bytes; i++)
        token->count = token->count << 8 | bytes[1 + i];
    return size + (token->kind == STRING || token->kind == BINARY ? token->count : 0);
}

size_t scan_container(const void *bytes, size_t available, bool *is_map, uint32_t *count)
{
    struct token token;
    uint64_t size = read_token(bytes, available, &token);
    *is_map = token.kind == MAP;
    *count = (uint32_t)token.count;
    return (token.kind == MAP || token.kind == ARRAY) && size <= available ? size : 0;
}

int64_t scan_head(const void *bytes, int64_t *payload)
{
    struct token token;
    int64_t size = (int64_t)read_token(bytes, SIZE_MAX, &token);
    *payload = token.kind == STRING || token.kind == BINARY ? (int64_t)token.count : 0;
    return size - *payload;
}

static size_t utf8_character(const uint8_t *bytes, size_t size)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > size)
        return 0;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point < least[length] || point > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_prefix(const char *bytes, size_t size)
{
    size_t at = 0;
    for (size_t step = 1; step && at < size; at += step)
        step = utf8_character((const uint8_t *)bytes + at, size - at);
    return at;
}

size_t printable_length(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    bool is_control = bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
    return is_control ? 0 : utf8_character(bytes, strnlen(text, 4));
}

static bool at_key(const struct scan *scan)
{
    return scan->depth > 0 && scan->levels[scan->depth - 1].is_map &&
           scan->levels[scan->depth - 1].left % 2 == 0;
}

// The string ends at the scan's offset.
static bool check_string(struct scan *scan, const char *bytes, size_t length, struct error *error)
{
    const char *string = bytes + scan->offset - length;
    if (scan->max_string_bytes && length > scan->max_string_bytes)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a string may have at most %zu bytes",
                    scan->max_string_bytes);
    if (utf8_prefix(string, length) != length)
        return fail(error, ERROR_BAD_REQUEST, "the string at byte %zu is not UTF-8",
                    scan->offset - length);
    if (scan->marked_key && scan->depth == 1 && at_key(scan) && !scan->marked_start &&
        strlen(scan->marked_key) == length && memcmp(scan->marked_key, string, length) == 0)
        scan->marked_start = scan->offset;
    return true;
}

bool fail_too_deep(struct error *error, int limit)
{
    if (limit < SCAN_MAX_DEPTH)
        return fail(error, ERROR_LIMIT_EXCEEDED, "nested more than %d deep", limit);
    return fail(error, ERROR_LIMIT_EXCEEDED,
                "maps and lists are nested over %d deep, which is room for subgraphs %d deep",
                limit, MAX_SUBGRAPH_DEPTH);
}

static bool enter(struct scan *scan, const struct token *token, struct error *error)
{
    int limit =
        scan->max_depth > 0 && scan->max_depth < SCAN_MAX_DEPTH ? scan->max_depth : SCAN_MAX_DEPTH;
    uint64_t items = token->count * (token->kind == MAP ? 2 : 1);
    if (items > scan->size - scan->offset)
        return fail(error, ERROR_BAD_REQUEST, "a count of %llu exceeds the bytes that follow it",
                    (unsigned long long)token->count);
    if (scan->depth >= limit)
        return fail_too_deep(error, limit);
    scan->levels[scan->depth++] = (struct scan_level){items, token->kind == MAP};
    return true;
}

static void leave_finished(struct scan *scan)
{
    while (scan->depth > 0 && scan->levels[scan->depth - 1].left == 0)
        scan->depth--;
    if (scan->depth <= 1 && scan->marked_start && !scan->marked_end &&
        scan->offset > scan->marked_start)
        scan->marked_end = scan->offset;
}

static bool take_token(struct scan *scan, const char *bytes, const struct token *token,
                       struct error *error)
{
    if (token->kind == INVALID)
        return fail(error, ERROR_BAD_REQUEST, "byte %zu is not msgpack", scan->offset - 1);
    if (scan->depth == 0 && token->kind != MAP)
        return fail(error, ERROR_BAD_REQUEST, "expected a msgpack map");
    if (at_key(scan) && token->kind != STRING)
        return fail(error, ERROR_BAD_REQUEST, "a map has a key that is not a string");
    if (token->kind == STRING && !check_string(scan, bytes, token->count, error))
        return false;
    if (scan->depth > 0)
        scan->levels[scan->depth - 1].left--;
    if ((token->kind == ARRAY || token->kind == MAP) && !enter(scan, token, error))
        return false;
    leave_finished(scan);
    if (scan->depth == 0 && scan->offset < scan->size)
        return fail(error, ERROR_BAD_REQUEST, "bytes follow the end of the msgpack map");
    return true;
}

bool scan_advance(struct scan *scan, const void *bytes, size_t available, struct error *error)
{
    while (scan->offset < available) {
        struct token token;
        size_t left = available - scan->offset;
        uint64_t size = read_token((const uint8_t *)bytes + scan->offset, left, &token);
        if (size > left)
            break;
        scan->offset += size;
        if (!take_token(scan, bytes, &token, error))
            return false;
    }
    if (available == scan->size && (scan->offset == 0 || scan->depth > 0))
        return fail(error, ERROR_BAD_REQUEST, "the msgpack map is cut short");
    return true;
}
