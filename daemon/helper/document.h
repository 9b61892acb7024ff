// The graph document of a request: its `graph`, or what its `file` holds.
#pragma once

#include "daemon/helper/sources.h"
#include "ops/lower.h"
#include "read/model.h"

// Zero-initialise, but for the first.
struct request_document {
    struct sources *sources;
    struct model model;
    msgpack_object declared;     // with only its frames changed; nil for a `graph` without any
    msgpack_object canonical;    // what the request makes of its file; nil for a `graph`
    msgpack_object state;        // its pairs, each by name
    const msgpack_object *files; // the request's
    bool lacks_value;            // one of `values` has no elements, which asks for its dtype
};

// Sets the document, its sizes, its state and the finding of buffers in `lower`. Every file that
// the document needs has been fetched by then, and no weight has been read.
bool document_from_request(struct request_document *document, const msgpack_object *request,
                           struct lower_request *lower, struct error *error);

// Stands for the graph that the request asks for, and costs no reading. Empty for a `graph`, and
// for files with no stamp.
struct digest document_stamp(const struct request_document *document);

// Adds what is known of the file to a result or to an error: `model` and `frames`, or the `files`
// that it needs. True if the error only asks the client for something, and so is no failed load.
bool document_describe(const struct request_document *document, const struct error *error,
                       struct message *reply);
