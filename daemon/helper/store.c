#include "daemon/helper/store.h"

#include <string.h>

static const msgpack_object *ask(struct store_link *link)
{
    role_send(&link->message, NULL, 0);
    role_receive(link->front);
    return &link->front->decoded.root;
}

static int take_descriptor(struct store_link *link)
{
    struct passed_fds *passed = &link->front->reader.passed;
    return passed->count ? passed->fds[--passed->count] : -1;
}

static int claim(void *context, const struct digest *key)
{
    struct store_link *link = context;
    op_start(&link->message, "claim");
    put_string(&link->message, "key", key->hex);
    ask(link);
    return take_descriptor(link);
}

static void hold(void *context, const struct packed_weight *weights, int count, bool *are_held)
{
    struct store_link *link = context;
    op_start(&link->message, "hold");
    put_binary(&link->message, "weights", weights, (size_t)count * sizeof *weights);
    get_struct(ask(link), "held", are_held, (size_t)count * sizeof *are_held);
}

static bool locate(void *context, struct packed_weight *weight)
{
    struct store_link *link = context;
    op_start(&link->message, "locate");
    put_string(&link->message, "key", weight->key.hex);
    const msgpack_object *answer = ask(link);
    int64_t segment = map_int(answer, "segment", 0);
    const int *fd = registry_find(&link->lent, segment);
    if (!fd) {
        int *taken = arena_new(link->arena, int, 1);
        *taken = take_descriptor(link);
        registry_add(&link->lent, segment, taken);
        fd = taken;
    }
    weight->fd = *fd;
    weight->offset = map_int(answer, "offset", 0);
    return *fd >= 0;
}

static bool was_checked(void *context, const struct digest *stamp, bool is_sound)
{
    struct store_link *link = context;
    op_start(&link->message, "checked");
    put_string(&link->message, "key", stamp->hex);
    put_int(&link->message, "sound", is_sound);
    return map_int(ask(link), "checked", 0);
}

struct store_calls store_calls_over(struct store_link *link)
{
    return (struct store_calls){claim, hold, locate, was_checked, link};
}

static bool is_lent(const struct store_link *link, int fd)
{
    for (int i = 0; i < link->lent.count; i++)
        if (*(const int *)registry_at(&link->lent, i) == fd)
            return true;
    return false;
}

static void offer_segment(struct store_link *link, const packed_weights *weights, int fd)
{
    packed_weights own = {0};
    list_each (weight, weights)
        if (weight->fd == fd)
            list_push(link->arena, &own, *weight);
    op_start(&link->message, "segment");
    put_binary(&link->message, "weights", own.items, (size_t)own.count * sizeof *own.items);
    role_send(&link->message, &fd, 1);
}

void store_offer(struct store_link *link, const packed_weights *weights)
{
    struct registry offered = {0};
    list_each (weight, weights) {
        if (weight->fd < 0 || registry_find(&offered, weight->fd) || is_lent(link, weight->fd))
            continue;
        registry_add(&offered, weight->fd, link);
        offer_segment(link, weights, weight->fd);
    }
    registry_free(&offered);
}
