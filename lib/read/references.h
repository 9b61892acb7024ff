// The tensors of a document that lie in files.
//
// One in another file has that file's name as `file`, with an `offset` if it is ONNX's external
// data. Once its file is found, a tensor has a `buffer` and an `offset`, as in a request. A file's
// handle is negative, which no client's is.
#pragma once

#include "read/model.h"

enum { OWN_HANDLE = -1, MAX_FILES = 4096 };

// Finds the files that the outputs need, in the document's order. For ERROR_NEEDS_FILES, the
// model's `missing` lists all that it lacks.
bool model_find_files(struct model *model, struct error *error);
// NULL for any other handle.
const struct source *model_file(const struct model *model, int64_t handle);
// Gives a tensor its elements as `data`, from wherever they lie.
tensor_visitor tensor_read_in;

// For the readers.

// Refuses what is too large to hold in memory.
bool model_check_tensor(const struct model *model, const struct array *array, struct error *error);
// Finds a file of external data, which must cover the range.
bool model_find_range(struct model *model, const char *name, int64_t offset, int64_t size,
                      int64_t *handle, struct error *error);
// In the model's memory, or NULL.
void *model_read_range(struct model *model, int64_t handle, int64_t offset, int64_t size,
                       struct error *error);
// In bytes, by its dtype and shape; negative where those are not valid.
int64_t tensor_size(const msgpack_object *tensor);
void tensor_refer(struct model *model, msgpack_object *tensor, int64_t handle, int64_t offset);
