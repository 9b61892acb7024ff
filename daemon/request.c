#include "daemon/request.h"

#include "base/util.h"
#include "executable/plan.h"
#include "proto/scan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SALVAGE_BYTES = 65536, LONGEST_INTEGER = 9 };

static msgpack_object id_from(const msgpack_object *object)
{
    bool is_integer = object && (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
                                 object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER);
    return is_integer ? *object : (msgpack_object){.type = MSGPACK_OBJECT_NIL};
}

msgpack_object request_salvage_id(const char *bytes, size_t size)
{
    struct error ignored;
    struct scan scan = {.size = size, .marked_key = "id"};
    scan_advance(&scan, bytes, size < SALVAGE_BYTES ? size : SALVAGE_BYTES, &ignored);
    size_t length = scan.marked_end - scan.marked_start;
    if (!scan.marked_end || length > LONGEST_INTEGER)
        return id_from(NULL);
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    bool ok = msgpack_unpack_next(&unpacked, bytes + scan.marked_start, length, NULL) > 0;
    msgpack_object id = id_from(ok ? &unpacked.data : NULL);
    msgpack_unpacked_destroy(&unpacked);
    return id;
}

bool request_decode(struct request *request, struct decoded *decoded, const char *bytes,
                    size_t size, int max_depth, struct error *error)
{
    if (!decode_map(decoded, bytes, size, max_depth, error)) {
        *request = (struct request){.id = request_salvage_id(bytes, size)};
        return false;
    }
    request->map = &decoded->root;
    request->id = id_from(map_get(request->map, "id"));
    request->method = map_get(request->map, "method");
    if (request->id.type == MSGPACK_OBJECT_NIL)
        return fail(error, ERROR_BAD_REQUEST, "a request needs an integer \"id\"");
    if (!request->method || request->method->type != MSGPACK_OBJECT_STR)
        return fail(error, ERROR_BAD_REQUEST, "a request needs a string \"method\"");
    return true;
}

bool optional_bool(const msgpack_object *map, const char *key, bool *value, struct error *error)
{
    const msgpack_object *object = map_get(map, key);
    return !object || as_bool(object, value) ||
           fail(error, ERROR_BAD_REQUEST, "\"%s\" must be true or false", key);
}

bool optional_int(const msgpack_object *map, const char *key, int64_t *value, struct error *error)
{
    const msgpack_object *object = map_get(map, key);
    return !object || as_int(object, value) ||
           fail(error, ERROR_BAD_REQUEST, "\"%s\" must be a signed 64-bit integer", key);
}

bool optional_span(const msgpack_object *map, const char *key, double *value, struct error *error)
{
    const msgpack_object *object = map_get(map, key);
    return !object || (as_number(object, value) && *value >= 0 && *value <= 1e9) ||
           fail(error, ERROR_BAD_REQUEST, "\"%s\" must be a number from 0 to 1e9", key);
}

static bool optional_text(const msgpack_object *map, const char *key, char *text, size_t capacity,
                          struct error *error)
{
    const msgpack_object *object = map_get(map, key);
    return !object || as_string(object, text, capacity) ||
           fail(error, ERROR_BAD_REQUEST, "\"%s\" must be a string of under %zu bytes, with no NUL",
                key, capacity);
}

bool required_handle(const msgpack_object *map, const char *key, int64_t *handle,
                     struct error *error)
{
    return as_int(map_get(map, key), handle) ||
           fail(error, ERROR_BAD_REQUEST, "\"%s\" must be given, as an integer handle", key);
}

bool unknown_handle(const char *kind, int64_t handle, struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST, "this connection has no %s %" PRId64, kind, handle);
}

bool graph_is_refused(int64_t remaining_ns, struct error *error)
{
    return fail(error, ERROR_PERMISSION_DENIED,
                "this graph kept crashing or hanging the device, so it is refused to this user "
                "for another %" PRId64 " s",
                ceil_div(remaining_ns, 1000000000));
}

bool daemon_is_stopping(struct error *error)
{
    return fail(error, ERROR_BUSY, "the daemon is stopping");
}

void reply_start(struct message *reply, const msgpack_object *id, const struct error *error)
{
    message_start(reply);
    put_object(reply, "id", id);
    if (error)
        open_error(reply, error);
    else
        open_map(reply, "result");
}

#define LOAD_KEYS                                                                                  \
    "id", "method", "graph", "file", "files", "outputs", "values", "shapes", "precision", "fuse",  \
        "label", "cache_only", "plain", "pin", "tune_s", "example", "state", "frames"

bool load_options_read(struct load_options *options, const struct request *request,
                       struct error *error)
{
    static const char *const load_keys[] = {LOAD_KEYS, NULL};
    static const char *const explain_keys[] = {LOAD_KEYS, "format", "target", "ranges", NULL};
    static const char *const survey_keys[] = {LOAD_KEYS, "target", NULL};
    static const char *const *const keys[] = {load_keys, explain_keys, survey_keys};
    static const char *const methods[] = {"load", "explain", "survey", NULL};
    static const char *const precisions[] = {PRECISION_NAMES, NULL};
    static const char *const formats[] = {[EXPLAIN_TEXT] = "text",
                                          [EXPLAIN_JSON] = "json",
                                          [EXPLAIN_SOURCE] = "source",
                                          [EXPLAIN_DOT] = "dot",
                                          NULL};
    const msgpack_object *map = request->map;
    *options = (struct load_options){.fuse = true, .format = EXPLAIN_TEXT};
    int method = 0, precision = 0;
    bool ok = optional_choice(map, "method", methods, &method, error) &&
              refuse_other_keys(map, keys[method], error) &&
              optional_choice(map, "precision", precisions, &precision, error) &&
              optional_choice(map, "format", formats, &options->format, error) &&
              optional_bool(map, "fuse", &options->fuse, error) &&
              optional_bool(map, "plain", &options->plain, error) &&
              optional_bool(map, "cache_only", &options->cache_only, error) &&
              optional_bool(map, "pin", &options->pin, error) &&
              optional_span(map, "tune_s", &options->tune_seconds, error) &&
              optional_text(map, "label", options->label, sizeof options->label, error) &&
              optional_text(map, "target", options->target, sizeof options->target, error);
    options->method = (enum load_method)method;
    options->precision = (enum precision)precision;
    return ok && (!map_get(map, "graph") != !map_get(map, "file") ||
                  fail(error, ERROR_BAD_REQUEST,
                       "either \"graph\" must be given, as a document, or \"file\", as a name"));
}
