// A client's request: its envelope, and the checks that its parameters share.
#pragma once

#include "base/precision.h"

#include "proto/decode.h"
#include "proto/message.h"

enum { LABEL_BYTES = 256 };

struct request {
    msgpack_object id; // an integer, or nil where none could be read
    const msgpack_object *method, *map;
};

// Sets the id even on failure, where it can be made out.
bool request_decode(struct request *request, struct decoded *decoded, const char *bytes,
                    size_t size, int max_depth, struct error *error);
// The id of a request that cannot be decoded, if it comes early and before the fault.
msgpack_object request_salvage_id(const char *bytes, size_t size);

// These leave the value alone where the key is absent.
bool optional_bool(const msgpack_object *map, const char *key, bool *value, struct error *error);
bool optional_int(const msgpack_object *map, const char *key, int64_t *value, struct error *error);
// A number from 0 to a billion.
bool optional_span(const msgpack_object *map, const char *key, double *value, struct error *error);
bool required_handle(const msgpack_object *map, const char *key, int64_t *handle,
                     struct error *error);

// Refusals that the front and the executor both give. They set the error and return false.
bool unknown_handle(const char *kind, int64_t handle, struct error *error);
bool graph_is_refused(int64_t remaining_ns, struct error *error);
bool daemon_is_stopping(struct error *error);

// Starts a reply, and leaves its result or its error open for more. `error` may be NULL.
void reply_start(struct message *reply, const msgpack_object *id, const struct error *error);

enum load_method { METHOD_LOAD, METHOD_EXPLAIN, METHOD_SURVEY };

// The parameters of `load`, `explain` and `survey`, other than the graph and its shapes.
struct load_options {
    enum precision precision;
    enum load_method method;
    bool fuse, plain, cache_only, pin;
    double tune_seconds;
    int format; // an enum explain_format
    char label[LABEL_BYTES], target[64];
};

bool load_options_read(struct load_options *options, const struct request *request,
                       struct error *error);
