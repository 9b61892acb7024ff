#include "compile/recall.h"

#include "proto/memfd.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

struct digest request_key(const struct loading *load)
{
    const struct compile_request *request = load->request;
    if (!*request->stamp.hex)
        return (struct digest){{0}};
    // All of the target, but for memory sizes, which vary and are checked apart.
    struct target target = *request->target;
    target.global_bytes = target.max_buffer_bytes = 0;
    return digest_of_text(arena_printf(load->arena, "%s %s %d%d%d %" PRId64 " %" PRId64,
                                       request->stamp.hex, digest_of(&target, sizeof target).hex,
                                       request->half, request->unfused, request->plain,
                                       request->lower.max_nodes, request->lower.max_tensor_bytes));
}

// A load that may not compile keeps to schedules that tuning has outdated.
static bool is_current(const struct loading *load, const struct executable *executable)
{
    for (const char *line = executable->tuning; *line;) {
        size_t problem = strcspn(line, "\t"), length = strcspn(line, "\n");
        const char *tuned = cache_find_tuned(load->cache, &load->hardware,
                                             arena_string(load->arena, line, problem));
        if (problem >= length ||
            strcmp(tuned ? tuned : "",
                   arena_string(load->arena, line + problem + 1, length - problem - 1)) != 0)
            return false;
        line += length + 1;
    }
    return !executable->is_outdated || load->request->cache_only;
}

static bool gather_weights(struct loading *load, const struct executable *executable)
{
    const struct store_calls *store = load->request->store;
    packed_weights *weights = &load->result->weights;
    int count = executable->plan.weights.count;
    list_reserve(load->arena, weights, count);
    for (int i = 0; i < count; i++)
        list_push(load->arena, weights,
                  (struct packed_weight){executable->weights[i], executable->plan.weights.items[i],
                                         .fd = -1});
    bool *are_held = arena_new(load->arena, bool, (size_t)count);
    store->hold(store->context, weights->items, count, are_held);
    for (int i = 0; i < count; i++)
        if (!are_held[i] && !models_find_weight(load->models, &weights->items[i]))
            return false;
    return true;
}

static bool adopt(struct loading *load, const struct executable *executable)
{
    struct compile_result *result = load->result;
    result->hash = executable->hash;
    result->plan = executable->plan;
    load->key = compile_key(load->arena, load->request, &result->hash);
    result->hit = is_current(load, executable) && check_device_memory(load) &&
                  gather_weights(load, executable) && cache_touch_plan(load->cache, &load->key);
    return result->hit;
}

static bool recall_loaded(struct loading *load, int fd)
{
    struct executable executable;
    if (executable_read(load->arena, fd, &executable, load->error) && adopt(load, &executable)) {
        load->result->executable_fd = fd;
        return true;
    }
    close(fd);
    return false;
}

static bool recall_kept(struct loading *load)
{
    struct binary bytes;
    struct executable executable;
    return models_find_executable(load->models, &load->result->request_key, &bytes) &&
           executable_decode(load->arena, &bytes, &executable, load->error) &&
           adopt(load, &executable) &&
           (load->result->executable_fd =
                memfd_from_bytes("opfuse-executable", bytes.bytes, bytes.size, load->error)) >= 0;
}

// Precompiling goes the long way, which finds and mends whatever is amiss.
bool recall(struct loading *load)
{
    const struct compile_request *request = load->request;
    const struct digest *key = &load->result->request_key;
    if (!*key->hex || request->pin || request->tune_seconds > 0)
        return false;
    int fd = request->store->claim(request->store->context, key);
    return (fd >= 0 && recall_loaded(load, fd)) || recall_kept(load);
}
