#include "daemon/helper/document.h"

#include "daemon/helper/canonical.h"
#include "daemon/helper/state.h"
#include "daemon/request.h"
#include "read/describe.h"
#include "read/edit.h"
#include "read/frames.h"
#include "read/references.h"
#include "read/scopes.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>

static const struct source *find_buffer(void *context, int64_t handle, struct error *error)
{
    struct request_document *document = context;
    const struct source *file = model_file(&document->model, handle);
    return file ? file : sources_buffer(document->sources, handle, error);
}

// Any other number would name one of the model's own files.
static bool is_client_handle(const msgpack_object *value)
{
    return tree_to_int(value, 0) > 0;
}

static const struct source *find_file(void *context, const char *name, struct error *error)
{
    struct request_document *document = context;
    const msgpack_object *handle = map_get(document->files, name);
    if (handle)
        return sources_file(document->sources, tree_to_int(handle, -1), name, error);
    fail(error, ERROR_NEEDS_FILES, "it is missing");
    return NULL;
}

static bool is_map(const msgpack_object *value)
{
    return value->type == MSGPACK_OBJECT_MAP;
}

static bool is_list(const msgpack_object *value)
{
    return value->type == MSGPACK_OBJECT_ARRAY;
}

static bool is_string(const msgpack_object *value)
{
    return value->type == MSGPACK_OBJECT_STR;
}

// Whether a parameter is absent, or of the type with every item or value as `fits` wants.
static bool holds_only(const msgpack_object *given, msgpack_object_type type,
                       bool (*fits)(const msgpack_object *))
{
    if (!given || given->type != type)
        return !given;
    for (uint32_t i = 0; i < (is_map(given) ? given->via.map.size : given->via.array.size); i++)
        if (!fits(is_map(given) ? &given->via.map.ptr[i].val : &given->via.array.ptr[i]))
            return false;
    return true;
}

static bool check_parameters(const msgpack_object *request, struct error *error)
{
    const msgpack_object *files = map_get(request, "files");
    if (files && !map_get(request, "file"))
        return fail(error, ERROR_BAD_REQUEST, "\"files\" goes with \"file\"");
    if (!holds_only(files, MSGPACK_OBJECT_MAP, is_client_handle))
        return fail(error, ERROR_BAD_REQUEST, "\"files\" must map names to handles");
    if (!holds_only(map_get(request, "outputs"), MSGPACK_OBJECT_ARRAY, is_string))
        return fail(error, ERROR_BAD_REQUEST, "\"outputs\" must be a list of names");
    if (!holds_only(map_get(request, "state"), MSGPACK_OBJECT_MAP, is_string))
        return fail(error, ERROR_BAD_REQUEST, "\"state\" must map output names to input names");
    if (!holds_only(map_get(request, "example"), MSGPACK_OBJECT_MAP, is_list))
        return fail(error, ERROR_BAD_REQUEST, "\"example\" must map input names to dimensions");
    return holds_only(map_get(request, "values"), MSGPACK_OBJECT_MAP, is_map) ||
           fail(error, ERROR_BAD_REQUEST, "\"values\" must map input names to tensors");
}

static bool bind_value(struct request_document *document, const msgpack_object_kv *entry,
                       struct error *error)
{
    static const char *const keys[] = {"dtype", "shape", "data", "buffer", "offset", NULL};
    const char *name = tree_to_string(&document->model.tree, &entry->key);
    const msgpack_object *value = &entry->val, *buffer = map_get(value, "buffer");
    if (!model_bind_constant(&document->model, name, value, error))
        return false;
    document->lacks_value = !buffer && !map_get(value, "data");
    if (document->lacks_value)
        fail(error, ERROR_BAD_REQUEST, "it has neither \"data\" nor \"buffer\"");
    else if (buffer && !is_client_handle(buffer))
        fail(error, ERROR_BAD_REQUEST, "its \"buffer\" must be a handle");
    else if (refuse_other_keys(value, keys, error))
        return true;
    return fail_in(error, "the value of '%.200s'", name);
}

static bool edit(struct request_document *document, const msgpack_object *request,
                 struct error *error)
{
    const msgpack_object *values = map_get(request, "values");
    const msgpack_object *outputs = map_get(request, "outputs");
    const msgpack_object *frames = map_get(request, "frames");
    if (frames && !model_take_frames(&document->model, frames, error))
        return false;
    if (frames)
        document->declared = document->model.document;
    for (uint32_t i = 0; values && i < values->via.map.size; i++)
        if (!bind_value(document, &values->via.map.ptr[i], error))
            return false;
    if (outputs && !tree_count(outputs))
        return fail(error, ERROR_INVALID_GRAPH, "the graph has no outputs");
    return !outputs || model_cut(&document->model, outputs, error);
}

// So that the front names the limit on memory.
static void *allocate_or_exit(size_t size)
{
    void *bytes = malloc(size);
    if (!bytes)
        out_of_memory();
    return bytes;
}

static bool fail_in_file(const char *name, struct error *error)
{
    return *name && fail_in(error, "%s", name);
}

static bool read_file(struct request_document *document, const msgpack_object *request,
                      struct error *error)
{
    struct model *model = &document->model;
    char *name = arena_alloc(document->sources->arena, PATH_MAX, 1);
    if (!as_string(map_get(request, "file"), name, PATH_MAX))
        return fail(error, ERROR_BAD_REQUEST,
                    "\"file\" must be a string of under %d bytes, with no NUL", PATH_MAX);
    json_set_alloc_funcs(allocate_or_exit, free);
    const struct source *file =
        sources_file(document->sources, OWN_FILE, *name ? name : "the model", error);
    if (!file || !model_read(model, file, model_format_of_path(name), error))
        return fail_in_file(name, error);
    document->declared = model->document;
    return edit(document, request, error) &&
           (model_find_files(model, error) || fail_in_file(name, error));
}

bool document_from_request(struct request_document *document, const msgpack_object *request,
                           struct lower_request *lower, struct error *error)
{
    const msgpack_object *graph = map_get(request, "graph");
    struct model *model = &document->model;
    *model = (struct model){
        .find_file = find_file, .context = document, .max_tensor_bytes = lower->max_tensor_bytes};
    if (graph)
        model->document = *graph;
    document->files = map_get(request, "files");
    lower->document = &model->document;
    lower->find_buffer = find_buffer;
    lower->context = document;
    bool ok = check_parameters(request, error) && check_nesting(graph, 0, error) &&
              (graph ? edit : read_file)(document, request, error);
    ok = ok && expand_state(model, map_get(request, "state"), &document->state, error);
    lower->state = document->state.via.map.size ? &document->state : NULL;
    if (ok && !graph)
        document->canonical = canonical_request(model, request, lower->state);
    lower->shapes = map_get(graph ? request : &document->canonical, "shapes");
    lower->example = map_get(request, "example");
    if (model->tree.failed)
        out_of_memory();
    if (ok) // the readers note faults that turn out not to matter
        error->code = ERROR_NONE;
    return ok;
}

struct digest document_stamp(const struct request_document *document)
{
    struct digest files, request = canonical_digest(&document->canonical);
    return *request.hex && sources_stamp(document->sources, &files)
               ? digest_of_both(&files, &request)
               : (struct digest){{0}};
}

bool document_describe(const struct request_document *document, const struct error *error,
                       struct message *reply)
{
    bool is_described = document->declared.type != MSGPACK_OBJECT_NIL;
    if (is_described)
        model_describe(&document->model, &document->declared, reply);
    if (!error && document->model.frames.type == MSGPACK_OBJECT_MAP)
        put_object(reply, "frames", &document->model.frames);
    if (!error)
        return false;
    if (error->code == ERROR_NEEDS_FILES) {
        open_array(reply, "files");
        list_each (name, &document->model.missing)
            put_string(reply, NULL, *name);
        close_nested(reply);
    }
    return error->code == ERROR_NEEDS_FILES || (is_described && document->lacks_value);
}
