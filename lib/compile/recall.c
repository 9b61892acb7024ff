#include "compile/recall.h"

#include "compile/examples.h"
#include "proto/memfd.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static struct digest key_for(const struct loading *load, const struct digest *stamp,
                             bool has_example)
{
    const struct compile_request *request = load->request;
    if (!*stamp->hex)
        return (struct digest){{0}};
    // All of the target, but for memory sizes, which vary and are checked apart.
    struct target target = *request->target;
    target.global_bytes = target.max_buffer_bytes = 0;
    return digest_of_text(arena_printf(
        load->arena, "%s %s %d%d%d%d %" PRId64 " %" PRId64, stamp->hex,
        digest_of(&target, sizeof target).hex, request->precision, request->unfused, request->plain,
        has_example, request->lower.max_nodes, request->lower.max_tensor_bytes));
}

// A late plan goes by what it is made from, so it needs no stamp.
struct digest request_key(const struct loading *load)
{
    const struct compile_request *request = load->request;
    const msgpack_object *example = request->lower.example;
    if (!load->first)
        return key_for(load, &request->stamp, example);
    const struct binary *blueprint = &load->first->blueprint;
    name_list inputs = {0};
    list_each (input, &load->first->plan.inputs)
        list_push(load->arena, &inputs, input->name);
    list_push(load->arena, &inputs, MEASURED_KEY);
    struct digest model = digest_of(blueprint->bytes, blueprint->size);
    struct digest sizes = digest_of_text(example_text(load->arena, &inputs, example));
    struct digest both = digest_of_both(&model, &sizes);
    return key_for(load, &both, true);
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

// A late plan needs none of what makes another handle's the first.
static void drop_blueprint(struct executable *executable)
{
    struct plan *plan = &executable->plan;
    for (; executable->spares > 0; executable->spares--)
        plan->weight_bytes -= plan->weights.items[--plan->weights.count];
    executable->blueprint = (struct binary){0};
}

static bool adopt(struct loading *load, struct executable *executable)
{
    struct compile_result *result = load->result;
    const msgpack_object *example = load->request->lower.example;
    if (example && !example_resize(load->arena, &executable->plan, example))
        return false;
    if (load->first)
        drop_blueprint(executable);
    result->hash = executable->hash;
    result->plan = executable->plan;
    load->key = compile_key(load->arena, load->request, &executable->variant);
    result->hit = is_current(load, executable) && check_device_memory(load) &&
                  gather_weights(load, executable) && cache_touch_plan(load->cache, &load->key);
    return result->hit;
}

// An example has changed the executable. Without one, equal loads share its memory.
static bool recall_loaded(struct loading *load, int fd)
{
    struct executable executable;
    bool is_adopted =
        executable_read(load->arena, fd, &executable, load->error) && adopt(load, &executable);
    if (is_adopted && !load->request->lower.example) {
        load->result->executable_fd = fd;
        return true;
    }
    close(fd);
    return is_adopted &&
           (load->result->executable_fd = executable_write(&executable, load->error)) >= 0;
}

static bool adopt_kept(struct loading *load, const struct binary *bytes)
{
    struct executable executable;
    if (!executable_decode(load->arena, bytes, &executable, load->error) ||
        !adopt(load, &executable))
        return false;
    load->result->executable_fd =
        load->request->lower.example
            ? executable_write(&executable, load->error)
            : memfd_from_bytes("opfuse-executable", bytes->bytes, bytes->size, load->error);
    return load->result->executable_fd >= 0;
}

static bool recall_kept(struct loading *load, bool has_example)
{
    struct digest key = key_for(load, &load->request->stamp, has_example);
    struct binary bytes;
    for (int place = 0; *key.hex && models_next_executable(load->models, &key, &place, &bytes);)
        if (adopt_kept(load, &bytes))
            return true;
    return false;
}

// Precompiling goes the long way, which finds and mends whatever is amiss.
bool recall(struct loading *load)
{
    const struct compile_request *request = load->request;
    const struct digest *key = &load->result->request_key;
    if (!*key->hex || request->pin || request->tune_seconds > 0)
        return false;
    int fd = request->store->claim(request->store->context, key);
    return (fd >= 0 && recall_loaded(load, fd)) || recall_kept(load, false) ||
           (request->lower.example && recall_kept(load, true));
}
