// Sending a model's file to the daemon, which reads it, and opening the files that it asks for.
#pragma once

#include "client/library/link.h"
#include "proto/tree.h"

// Makes an input a constant. While `bytes` is NULL it only asks for the model's ports.
struct input_value {
    const char *name;
    struct shape shape;
    const void *bytes;
    size_t size;
};

struct model_request {
    int fd;
    const char *path;    // NULL for a model from memory
    msgpack_object keys; // further parameters
    struct input_value *values;
    size_t value_count;
    // Of the file, and of those that it names. The first send sets them, and later ones refuse a
    // file that has been written over.
    uint64_t stamp, named_stamp;
};

// Sends `load` or `explain`.
bool send_model(struct link *link, const char *method, struct model_request *request,
                struct reply *reply, struct error *error);

// As much of a file's name as makes a valid label.
msgpack_object label_of(const char *path);
// The entry for a port in the `model` of a reply, from its list `key`; or NULL.
const msgpack_object *declared_port(const msgpack_object *model, const char *key, const char *name);
// The same from the inputs, optional ones too.
const msgpack_object *declared_input(const msgpack_object *model, const char *name);
