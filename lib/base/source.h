// A client's file or buffer, from which a load reads. It is read rather than mapped, since its
// owner may change or shorten it at any moment.
#pragma once

#include "base/digest.h"
#include "base/error.h"

#include <stdint.h>
#include <sys/stat.h>

// A smaller constant shares a weight with the plan's others, and a blueprint holds it whole.
enum { LARGE_TENSOR_BYTES = 32 << 10 };

// What is known of a large tensor of an open model, whose later plans cannot read the file.
struct tensor_facts {
    int64_t offset, bytes; // in its source
    struct digest digest;  // once it has been read for a weight
    int64_t packed_bytes;  // how much of it the plan's weights can hold between them
    // A table whose elements it repeats, which is read in its place.
    const struct source *table;
    bool is_transposed;
    bool is_absent; // these facts are from an earlier plan, and reading it may fail
};

struct source {
    int fd;
    const char *name; // for messages; client text
    int64_t size;
    struct stat status; // when it was opened
    // Where it stands for one tensor, this reads in place of `fd`.
    bool (*read)(const struct source *source, int64_t offset, void *bytes, size_t size,
                 struct error *error);
    struct tensor_facts *facts; // may be NULL
};

// Takes a descriptor, which stays the caller's. Fails unless it is a regular file, open for
// reading.
bool source_open(struct source *source, int fd, const char *name, struct error *error);
// The caller has checked the range against `size`. Safe from any thread.
bool source_read(const struct source *source, int64_t offset, void *bytes, size_t size,
                 struct error *error);
// Fails if it has been written since it was opened.
bool source_is_unchanged(const struct source *source, struct error *error);
// A name for the contents that holds until the machine restarts, and costs no reading. False where
// the file system cannot be believed.
bool source_stamp(const struct source *source, struct digest *stamp);
// A digest of where it lies, or an empty one.
struct digest source_path(const struct source *source);

// Whether a file still has the size and the time of writing that `before` gives.
bool file_is_unchanged(int fd, const struct stat *before);
// Changes when the machine restarts. Empty where Linux does not say.
struct digest boot_id(void);
