// Checks a msgpack map before msgpack-c sees it, since that allocates from declared counts.
// The scan can follow a message as it arrives, so that a long one never holds up an event loop.
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

// Each subgraph takes four levels: a list of nodes, a node, its attributes, and the graph.
enum { MAX_SUBGRAPH_DEPTH = 32, SCAN_MAX_DEPTH = 16 + 4 * MAX_SUBGRAPH_DEPTH };

// Start one as `struct scan scan = {.size = size}`.
struct scan {
    size_t size;             // of the whole message
    int max_depth;           // 0 for SCAN_MAX_DEPTH
    size_t max_string_bytes; // 0 for no limit
    // Optional: a key of the outer map, whose value's extent is noted.
    const char *marked_key;
    size_t marked_start, marked_end;

    size_t offset;
    int depth;
    struct scan_level {
        uint64_t left;
        bool is_map;
    } levels[SCAN_MAX_DEPTH];
};

// Scans on, as far as the first `available` bytes allow. Once all are available, true means that
// they are one whole map, with string keys throughout and every string in UTF-8.
bool scan_advance(struct scan *scan, const void *bytes, size_t available, struct error *error);

// Sets the error for maps and lists that lie deeper than the limit, and returns false.
bool fail_too_deep(struct error *error, int limit);

// Where a map or a list starts here, gives its type and size, and returns the length of its head.
// Else 0.
size_t scan_container(const void *bytes, size_t available, bool *is_map, uint32_t *count);

// The length of a value's head, and of the string or bytes that follow it. It may read five bytes.
int64_t scan_head(const void *bytes, int64_t *payload);

// The length of the longest prefix that is UTF-8.
size_t utf8_prefix(const char *bytes, size_t size);
// The length of the character at `text`, or 0 for a control character or a stray byte.
size_t printable_length(const char *text);
