// A graph document, read from an .onnx, .json or .msgpack file. Only the daemon validates one, so
// everything here must bear a document of any shape.
#pragma once

#include "read/array.h"
#include "read/file.h"
#include "read/store.h"
#include "read/tree.h"

enum model_format { FORMAT_ONNX, FORMAT_JSON, FORMAT_MSGPACK, FORMAT_UNKNOWN };

// Zero-initialise before use, and free whether or not reading succeeded.
struct model {
    // May be NULL. Told of what was converted on the way in.
    void (*note)(const char *format, ...) PRINTF_LIKE(1);

    msgpack_object document;
    const char *path;        // NULL for a graph from memory
    uint64_t stamp;          // of every file that was read
    uint64_t expanded_bytes; // of sparse tensors, made dense
    struct tree tree;
    struct decoded decoded;
    struct store store;
    struct file_bytes file;
};

enum model_format model_format_of_path(const char *path);
bool model_read(struct model *model, const char *path, struct error *error);
// From a file that was opened by that path.
bool model_read_open(struct model *model, int fd, const char *path, struct error *error);
// The bytes must outlive the model. FORMAT_UNKNOWN goes by the first byte.
bool model_parse(struct model *model, enum model_format format, const void *bytes, size_t size,
                 struct error *error);
void model_free(struct model *model);

// Memory that lives as long as the model: in its store where that saves a copy later. Or NULL.
void *model_alloc(struct model *model, size_t size);
// Puts a copy of the array's elements, its dtype and its shape in a constant's map.
bool model_fill_constant(struct model *model, msgpack_object *constant, const struct array *array,
                         struct error *error);

// Calls `visit` on each constant and tensor-valued attribute, until it returns false.
typedef bool tensor_visitor(struct model *model, msgpack_object *tensor, void *context);
bool model_each_tensor(struct model *model, tensor_visitor *visit, void *context);

// Moves large constants to the store; then, once that is attached, tells them its handle.
bool model_share_constants(struct model *model, struct error *error);
void model_set_buffer(struct model *model, int64_t handle);
