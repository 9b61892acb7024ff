#include "daemon/helper/document.h"

static const struct source *find_buffer(void *context, int64_t handle, struct error *error)
{
    return sources_buffer(((struct request_document *)context)->sources, handle, error);
}

bool document_from_request(struct request_document *document, const msgpack_object *request,
                           struct lower_request *lower, struct error *error)
{
    lower->document = map_get(request, "graph");
    lower->shapes = map_get(request, "shapes");
    lower->find_buffer = find_buffer;
    lower->context = document;
    return lower->document || fail(error, ERROR_UNSUPPORTED, "reading a file is not implemented");
}

bool document_describe(const struct request_document *document, const struct error *error,
                       struct message *reply)
{
    (void)document, (void)error, (void)reply;
    return false;
}
