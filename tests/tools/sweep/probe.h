// What the probe's two kinds of request share.
#pragma once

#include "compile/direct.h"
#include "ops/lower.h"
#include "proto/decode.h"
#include "proto/frame.h"
#include "read/model.h"

struct job {
    struct arena arena;
    const msgpack_object *request;
    struct message *reply;
    struct error error;
    struct target target;
    struct device *device; // NULL where the request needs none
    struct plan plan;      // the last that was made
    struct digest hash;    // of its graph
    struct source file;    // where the request names one
    struct model model;
    const char *refusals;
};

bool flag(const struct job *job, const char *key);
struct shape shape_from(const msgpack_object *dims);
// `example` may be NULL.
bool make_plan(struct job *job, const msgpack_object *example);
// Replies with the outputs' shapes, and with their bytes if the request has `inputs`. `codes` may
// be NULL.
bool run_plan(struct job *job, struct plan *plan, const msgpack_object *request,
              struct code **codes);

// Points `lower` at the request's graph, or at its file's.
bool find_document(struct job *job, struct lower_request *lower);
void close_document(struct job *job);

bool serve_sizes(struct job *job);
