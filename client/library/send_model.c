#include "client/library/send_model.h"

#include "base/util.h"
#include "client/library/paths.h"
#include "proto/memfd.h"
#include "proto/scan.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Values travel inside the request up to so many bytes in all, and the rest in buffers.
enum { INLINE_BYTES = 256 << 10 };

struct sender {
    struct link *link;
    struct model_request *request;
    struct tree tree;
    msgpack_object values, files;
};

static uint64_t stamp_of(int fd, uint64_t stamp)
{
    struct stat status = {0};
    fstat(fd, &status);
    const int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        stamp = (stamp ^ (uint64_t)facts[i]) * 0x100000001b3;
    return stamp;
}

static bool check_stamp(const struct model_request *request, uint64_t *known, uint64_t stamp,
                        struct error *error)
{
    if (*known && *known != stamp)
        return fail(error, ERROR_INVALID_GRAPH,
                    "%s has changed since it was loaded, so load it again", request->path);
    *known = stamp;
    return true;
}

static bool add_in_buffer(struct sender *sender, const struct input_value *value,
                          msgpack_object *map, struct error *error)
{
    int fd = memfd_from_bytes("opfuse-value", value->bytes, value->size, error);
    if (fd < 0)
        return false;
    int64_t handle = link_attach(sender->link, fd, error);
    close(fd);
    tree_add(map, "buffer", tree_int(handle));
    return handle >= 0;
}

static bool add_values(struct sender *sender, struct error *error)
{
    const struct model_request *request = sender->request;
    size_t room = INLINE_BYTES;
    sender->values = tree_map(&sender->tree, request->value_count);
    for (size_t i = 0; i < request->value_count; i++) {
        const struct input_value *value = &request->values[i];
        msgpack_object map = tree_map(&sender->tree, 2);
        tree_add(&map, "shape",
                 tree_ints(&sender->tree, value->shape.dims, (size_t)value->shape.rank));
        if (!tree_check(&sender->tree, error))
            return false;
        if (value->bytes && value->size <= room) {
            tree_add(&map, "data", tree_bytes(value->bytes, (uint32_t)value->size));
            room -= value->size;
        } else if (value->bytes && !add_in_buffer(sender, value, &map, error)) {
            return false;
        }
        tree_add(&sender->values, value->name, map);
    }
    return tree_check(&sender->tree, error);
}

static bool add_file(struct sender *sender, const char *name, uint64_t *stamp, struct error *error)
{
    int fd = file_open_beside(sender->request->path, name, error);
    if (fd < 0)
        return false;
    *stamp = stamp_of(fd, *stamp);
    struct reply reply = {0};
    put_bool(link_request(sender->link, "attach"), "file", true);
    bool ok = link_call(sender->link, fd, &reply, error);
    if (ok)
        tree_add(&sender->files, name, tree_int(map_int(reply.result, "buffer", 0)));
    reply_free(&reply);
    close(fd);
    return ok;
}

static bool add_files(struct sender *sender, const msgpack_object *names, struct error *error)
{
    struct model_request *request = sender->request;
    uint64_t stamp = 1;
    sender->files = tree_map(&sender->tree, tree_count(names));
    for (size_t i = 0; i < tree_count(names); i++) {
        const char *name = tree_to_string(&sender->tree, tree_at(names, i));
        if (!tree_check(&sender->tree, error) || !add_file(sender, name, &stamp, error)) {
            fail_in(error, "external data '%s'", name);
            return request->path && fail_in(error, "%s", request->path);
        }
    }
    return check_stamp(request, &request->named_stamp, stamp, error);
}

static bool send_once(struct sender *sender, const char *method, struct reply *reply,
                      struct error *error)
{
    const struct model_request *request = sender->request;
    struct message *message = link_request(sender->link, method);
    put_string(message, "file", request->path ? request->path : "");
    put_entries(message, &request->keys);
    if (request->value_count)
        put_object(message, "values", &sender->values);
    if (sender->files.type == MSGPACK_OBJECT_MAP)
        put_object(message, "files", &sender->files);
    return link_call(sender->link, request->fd, reply, error);
}

// Each of the map's values is a handle, or a map that may have one.
static void detach_all(struct link *link, const msgpack_object *map)
{
    for (uint32_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        const msgpack_object *value = &map->via.map.ptr[i].val;
        link_release(link, "detach", "buffer", tree_to_int(value, map_int(value, "buffer", -1)));
    }
}

static bool converse(struct sender *sender, const char *method, struct reply *reply,
                     struct error *error)
{
    if (send_once(sender, method, reply, error))
        return true;
    if (error->code != ERROR_NEEDS_FILES ||
        !add_files(sender, map_get(reply->error, "files"), error))
        return false;
    if (send_once(sender, method, reply, error))
        return true;
    return error->code == ERROR_NEEDS_FILES &&
           fail(error, ERROR_INVALID_GRAPH,
                "the model changed while it was being read; load it again once it is whole");
}

bool send_model(struct link *link, const char *method, struct model_request *request,
                struct reply *reply, struct error *error)
{
    struct sender sender = {.link = link, .request = request};
    reply->result = reply->error = NULL;
    bool ok = link_check(link, false, error) &&
              (!request->path ||
               check_stamp(request, &request->stamp, stamp_of(request->fd, 1), error)) &&
              add_values(&sender, error) && converse(&sender, method, reply, error);
    detach_all(link, &sender.values);
    detach_all(link, &sender.files);
    tree_free(&sender.tree);
    return ok;
}

msgpack_object label_of(const char *path)
{
    enum { LONGEST = 63 };
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return tree_chars(name, utf8_prefix(name, strnlen(name, LONGEST)));
}

const msgpack_object *declared_port(const msgpack_object *model, const char *key, const char *name)
{
    const msgpack_object *list = map_get(model, key);
    for (size_t i = 0; i < tree_count(list); i++)
        if (string_is(map_get(tree_at(list, i), "name"), name))
            return tree_at(list, i);
    return NULL;
}

const msgpack_object *declared_input(const msgpack_object *model, const char *name)
{
    const msgpack_object *input = declared_port(model, "inputs", name);
    return input ? input : declared_port(model, "optional_inputs", name);
}
