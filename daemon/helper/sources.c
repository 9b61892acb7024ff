#include "daemon/helper/sources.h"

#include "base/text.h"
#include "daemon/parking.h"

#include <inttypes.h>

// The descriptor stays open for the helper's life.
static struct source *fetch(struct sources *sources, int64_t handle, const char *name,
                            struct error *error)
{
    struct message question = {0};
    op_start(&question, "buffer");
    put_int(&question, "buffer", handle);
    role_send(&question, NULL, 0);
    message_free(&question);
    role_receive(sources->front);
    const struct passed_fds *passed = &sources->front->reader.passed;
    if (passed->count == 0 && !passed->lost) {
        fail(error, ERROR_BAD_REQUEST, "buffer %" PRId64 " is not attached", handle);
        return NULL;
    }
    if (map_int(&sources->front->decoded.root, "dma_buf", 0)) {
        fail(error, ERROR_UNSUPPORTED, "buffer %" PRId64 " is a dma-buf, which only runs read",
             handle);
        return NULL;
    }
    int fd = passed->count ? unpark_file(passed->fds[0]) : -1;
    struct source *source = arena_new(sources->arena, struct source, 1);
    return (fd >= 0 ? source_open(source, fd, name, error) : out_of_descriptors(error)) ? source
                                                                                        : NULL;
}

const struct source *sources_buffer(struct sources *sources, int64_t handle, struct error *error)
{
    struct source *source = registry_find(&sources->buffers, handle);
    if (source)
        return source;
    source = fetch(sources, handle == OWN_FILE ? -1 : handle,
                   arena_printf(sources->arena, "buffer %" PRId64, handle), error);
    if (!source)
        return NULL;
    // A memfd may have grown since it was attached and counted.
    source->size = map_int(&sources->front->decoded.root, "size", source->size);
    registry_add(&sources->buffers, handle, source);
    return source;
}

const struct source *sources_file(struct sources *sources, int64_t handle, const char *name,
                                  struct error *error)
{
    struct source *source = fetch(sources, handle, name, error);
    if (source)
        list_push(sources->arena, &sources->files, source);
    return source;
}

bool sources_are_unchanged(const struct sources *sources, struct error *error)
{
    list_each (file, &sources->files)
        if (!source_is_unchanged(*file, error))
            return false;
    return true;
}

bool sources_stamp(const struct sources *sources, struct digest *stamp)
{
    struct text stamps = {.arena = sources->arena};
    list_each (file, &sources->files) {
        if (!source_stamp(*file, stamp))
            return false;
        text_append(&stamps, stamp->hex);
    }
    *stamp = digest_of(text_string(&stamps), stamps.length);
    return sources->files.count > 0;
}
