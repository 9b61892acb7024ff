#include "read/references.h"

#include "read/edit.h"
#include "read/npy.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { MISSING = 0 };

const struct source *model_file(const struct model *model, int64_t handle)
{
    return handle < 0 && handle >= -model->files.count ? model->files.items[-1 - handle] : NULL;
}

static bool check_name(const char *name, struct error *error)
{
    size_t length = strlen(name);
    if (length == 0 || length >= PATH_MAX)
        return fail(error, ERROR_INVALID_GRAPH, "the name is %s", length ? "too long" : "empty");
    bool climbs = false;
    for (const char *part = name; *part; part += strcspn(part, "/"), part += *part == '/')
        climbs |= strcspn(part, "/") == 2 && strncmp(part, "..", 2) == 0;
    return (!climbs && name[0] != '/') ||
           fail(error, ERROR_INVALID_GRAPH,
                "it lies outside the model's folder; move it there and give a relative name, with "
                "no '..'");
}

static const int64_t *add_file(struct model *model, const char *name, struct error *error)
{
    if (model->files.count + model->missing.count > MAX_FILES) {
        fail(error, ERROR_LIMIT_EXCEEDED,
             "a model may name at most %d files; save all its tensors to one", MAX_FILES);
        return NULL;
    }
    if (!check_name(name, error))
        return NULL;
    const struct source *file = model->find_file(model->context, name, error);
    if (!file && error->code != ERROR_NEEDS_FILES)
        return NULL;
    if (file)
        list_push(&model->arena, &model->files, file);
    else
        list_push(&model->arena, &model->missing, name);
    int64_t *handle = arena_new(&model->arena, int64_t, 1);
    *handle = file ? -model->files.count : MISSING;
    table_put(&model->handles, name, strlen(name), handle);
    return handle;
}

// The name must last.
static bool find_file(struct model *model, const char *name, int64_t *handle, struct error *error)
{
    const int64_t *known = table_get(&model->handles, name, strlen(name));
    if (!known && !(known = add_file(model, name, error)))
        return false;
    *handle = *known;
    return *known != MISSING || fail(error, ERROR_NEEDS_FILES, "it is missing");
}

static bool check_range(const struct source *file, int64_t offset, int64_t size,
                        struct error *error)
{
    return (offset >= 0 && size >= 0 && offset <= file->size - size) ||
           fail(error, ERROR_INVALID_GRAPH,
                "it has %" PRId64 " bytes, too few for %" PRId64 " at offset %" PRId64
                "; copy it again",
                file->size, size, offset);
}

bool model_find_range(struct model *model, const char *name, int64_t offset, int64_t size,
                      int64_t *handle, struct error *error)
{
    enum { LONGEST_POINTER = 4096 };
    bool ok = find_file(model, name, handle, error);
    if (ok) {
        const struct source *file = model_file(model, *handle);
        ok = check_range(file, offset, size, error);
        // Raw weights may start with any bytes, so only a short file is suspected.
        if (!ok || file->size < LONGEST_POINTER)
            ok &= file_refuse_stand_in(file, error);
    }
    return ok || fail_in(error, "external data '%.200s'", name);
}

void *model_read_range(struct model *model, int64_t handle, int64_t offset, int64_t size,
                       struct error *error)
{
    const struct source *file = model_file(model, handle);
    if (!check_range(file, offset, size, error))
        return NULL;
    void *bytes = tree_alloc(&model->tree, (size_t)size, 1);
    return tree_check(&model->tree, error) && source_read(file, offset, bytes, (size_t)size, error)
               ? bytes
               : NULL;
}

static bool check_held_bytes(int64_t size, struct error *error)
{
    return size <= UINT32_MAX || fail(error, ERROR_LIMIT_EXCEEDED,
                                      "a constant that is converted must be smaller than 4 GiB");
}

bool model_check_tensor(const struct model *model, const struct array *array, struct error *error)
{
    int64_t size = (int64_t)array_size(array);
    if (model->max_tensor_bytes && size > model->max_tensor_bytes)
        return fail(error, ERROR_LIMIT_EXCEEDED,
                    "it takes %" PRId64 " bytes, and the limit tensor_bytes is %" PRId64, size,
                    model->max_tensor_bytes);
    return check_held_bytes(size, error);
}

int64_t tensor_size(const msgpack_object *tensor)
{
    char name[16];
    enum dtype dtype;
    struct shape shape;
    bool is_valid = as_string(map_get(tensor, "dtype"), name, sizeof name) &&
                    dtype_of_storage(name, &dtype) &&
                    tree_to_shape(map_get(tensor, "shape"), &shape);
    return is_valid ? stored_count(narrow_from_name(name), shape_count(&shape)) *
                          (int64_t)dtype_size(dtype)
                    : -1;
}

// The map is copied, since a document from before a cut still shares it.
static void forget_elements(struct model *model, msgpack_object *tensor)
{
    *tensor = tree_copy_map(&model->tree, tensor, 2);
    tree_remove(tensor, "data");
    tree_remove(tensor, "file");
    tree_remove(tensor, "buffer");
    tree_remove(tensor, "offset");
}

void tensor_refer(struct model *model, msgpack_object *tensor, int64_t handle, int64_t offset)
{
    forget_elements(model, tensor);
    tree_add(tensor, "buffer", tree_int(handle));
    tree_add(tensor, "offset", tree_int(offset));
}

// Gives the tensor the file's shape, and its dtype unless it has one, which `dtype` then is.
static bool fit_declaration(struct model *model, msgpack_object *tensor, const struct array *found,
                            enum dtype *dtype, struct error *error)
{
    struct tree *tree = &model->tree;
    const msgpack_object *declared = tree_get(tensor, "shape");
    struct shape shape;
    if (declared && !(tree_to_shape(declared, &shape) && shape_equal(&shape, &found->shape)))
        return fail(error, ERROR_INVALID_GRAPH, "its shape is %s, not the one that the graph gives",
                    shape_text(&found->shape).string);
    *dtype = found->dtype;
    const char *wanted = tree_text(tree, tensor, "dtype");
    if (tree_get(tensor, "dtype") && !dtype_from_name(wanted, dtype))
        return fail(error, ERROR_UNSUPPORTED, "the dtype '%s' is not supported", wanted);
    tree_set(tree, tensor, "dtype", tree_string(dtype_name(*dtype)));
    tree_set(tree, tensor, "shape", tree_ints(tree, found->shape.dims, (size_t)found->shape.rank));
    return true;
}

static bool convert_npy(struct model *model, msgpack_object *tensor, const struct source *file,
                        const struct array *wanted, struct error *error)
{
    struct array array = {0};
    bool ok = model_check_tensor(model, wanted, error) && npy_read(file, &array, error) &&
              array_convert(&array, wanted->dtype, error);
    if (ok) {
        const char *bytes = tree_copy(&model->tree, array.bytes, array_size(&array));
        forget_elements(model, tensor);
        tree_add(tensor, "data", tree_bytes(bytes, (uint32_t)array_size(&array)));
    }
    array_free(&array);
    return ok && tree_check(&model->tree, error);
}

static bool take_npy(struct model *model, msgpack_object *tensor, int64_t handle,
                     struct error *error)
{
    const struct source *file = model_file(model, handle);
    struct array found;
    int64_t offset;
    enum dtype dtype = DTYPE_F32;
    if (!npy_locate(file, &found, &offset, error) ||
        !fit_declaration(model, tensor, &found, &dtype, error))
        return false;
    if (dtype != found.dtype && model->note)
        model->note("%s: converting %s to %s", file->name, dtype_name(found.dtype),
                    dtype_name(dtype));
    if (offset < 0 || dtype != found.dtype)
        return convert_npy(model, tensor, file, &(struct array){dtype, found.shape, NULL}, error);
    tensor_refer(model, tensor, handle, offset);
    return true;
}

static bool find_npy(struct model *model, msgpack_object *tensor, const char *name,
                     struct error *error)
{
    int64_t handle;
    if (find_file(model, name, &handle, error)) {
        if (take_npy(model, tensor, handle, error))
            return true;
        if (error->code == ERROR_BAD_REQUEST) // the fault is the file's
            error->code = ERROR_INVALID_GRAPH;
    }
    return fail_in(error, "constant file '%.200s'", name);
}

static bool find_elements(struct model *model, msgpack_object *tensor, struct error *error)
{
    if (!tree_get(tensor, "file"))
        return true;
    const char *name = tree_text(&model->tree, tensor, "file");
    if (model->format != FORMAT_ONNX)
        return find_npy(model, tensor, name, error);
    int64_t offset = map_int(tensor, "offset", 0), handle;
    if (!model_find_range(model, name, offset, tensor_size(tensor), &handle, error))
        return tree_get(tensor, "name") &&
               fail_in(error, "initializer '%s'", tree_text(&model->tree, tensor, "name"));
    tensor_refer(model, tensor, handle, offset);
    return true;
}

static bool find_or_miss(struct model *model, msgpack_object *tensor, struct error *error)
{
    return find_elements(model, tensor, error) || error->code == ERROR_NEEDS_FILES;
}

bool model_find_files(struct model *model, struct error *error)
{
    if (model->names_files && !model_each_live_tensor(model, find_or_miss, error))
        return false;
    if (model->missing.count)
        return fail(error, ERROR_NEEDS_FILES,
                    "it names the file '%.200s'%s; attach each, and give it in \"files\"",
                    model->missing.items[0], model->missing.count > 1 ? " and others" : "");
    return tree_check(&model->tree, error);
}

bool tensor_read_in(struct model *model, msgpack_object *tensor, struct error *error)
{
    if (!find_elements(model, tensor, error))
        return false;
    if (!tree_get(tensor, "buffer"))
        return true;
    int64_t size = tensor_size(tensor);
    const void *bytes = check_held_bytes(size, error)
                            ? model_read_range(model, map_int(tensor, "buffer", 0),
                                               map_int(tensor, "offset", 0), size, error)
                            : NULL;
    if (bytes) {
        forget_elements(model, tensor);
        tree_add(tensor, "data", tree_bytes(bytes, (uint32_t)size));
    }
    return bytes;
}
