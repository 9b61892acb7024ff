// A graph document, read from an .onnx, .json or .msgpack file. Lowering validates it, so
// everything here must bear a document of any shape.
//
// Large tensors stay in their files; references.h says how the document refers to them.
#pragma once

#include "base/table.h"
#include "proto/tree.h"
#include "read/array.h"
#include "read/file.h"

enum model_format { FORMAT_ONNX, FORMAT_JSON, FORMAT_MSGPACK, FORMAT_UNKNOWN };

// Zero-initialise, but for the first group, and free whether or not reading succeeded.
struct model {
    // Gives a file that the model names, which must last as long as the model. Or NULL, with
    // ERROR_NEEDS_FILES if it may yet be had.
    const struct source *(*find_file)(void *context, const char *name, struct error *error);
    void *context;
    void (*note)(const char *format, ...) PRINTF_LIKE(1); // of conversions; may be NULL
    bool skips_lists; // leaves out large lists of integers, for a reader that wants no weights
    int64_t max_tensor_bytes; // 0 for no limit

    enum model_format format;
    msgpack_object document;
    msgpack_object declared_outputs, metadata; // nil but for ONNX
    msgpack_object frames;                     // nil unless frames.h has put some before inputs
    bool names_files;
    LIST(const struct source *) files; // its own, and then those that it names
    struct table handles;              // of those, by name
    LIST(const char *) missing;
    uint64_t expanded_bytes; // of sparse tensors, made dense
    struct arena arena;
    struct tree tree;
    struct decoded decoded;
    void *outline; // into which `decoded` points
};

enum model_format model_format_of_path(const char *path);
// FORMAT_UNKNOWN goes by the first byte. The file must outlive the model. Messages leave out its
// name.
bool model_read(struct model *model, const struct source *file, enum model_format format,
                struct error *error);
// Only notes the model's own file.
void model_begin(struct model *model, const struct source *file);
void model_free(struct model *model);

// Calls `visit` on each tensor-valued attribute and constant, in subgraphs too, until it returns
// false. `chosen` is NULL for all, or has a flag for each node and then for each constant.
typedef bool tensor_visitor(struct model *model, msgpack_object *tensor, struct error *error);
bool model_each_tensor(struct model *model, const bool *chosen, tensor_visitor *visit,
                       struct error *error);
