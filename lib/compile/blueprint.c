#include "compile/blueprint.h"

#include "base/table.h"
#include "base/util.h"
#include "executable/wire.h"
#include "proto/decode.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct model_tensor {
    struct source source; // with the offsets of the buffer that it lies in
    struct tensor_facts facts;
    struct blueprint *blueprint;
    int64_t handle, buffer;
    const struct source *file; // of that buffer, once it is wanted
    const char *data;          // or else its elements
    bool is_live, was_read;
};

struct blueprint {
    struct arena *arena;
    struct lower_request client; // for its buffers
    LIST(struct model_tensor *) tensors;
    bool is_watching;
    weight_parts parts;
    struct table places; // a `struct stored` for each part that is held
};

static bool is_large(const struct model_tensor *tensor)
{
    return tensor->source.facts;
}

const struct source *blueprint_find_part(const struct blueprint *blueprint,
                                         const struct digest *key, int64_t *offset)
{
    const struct stored *place = blueprint ? table_get(&blueprint->places, key, sizeof *key) : NULL;
    *offset = place ? place->offset : 0;
    return place ? place->source : NULL;
}

static bool read_tensor(const struct source *source, int64_t offset, void *bytes, size_t size,
                        struct error *error)
{
    struct model_tensor *tensor = (struct model_tensor *)source;
    int64_t within = offset - tensor->facts.offset, start;
    if (within < 0 || (int64_t)size > tensor->facts.bytes - within)
        return fail(error, ERROR_INTERNAL, "a read passes the end of a tensor");
    // The search for tied tables reads rows, and leaves its own record.
    if (tensor->blueprint->is_watching && (int64_t)size == tensor->facts.bytes)
        tensor->was_read = true;
    if (tensor->data)
        return memcpy(bytes, tensor->data + within, size);
    if (tensor->file)
        return source_read(tensor->file, offset, bytes, size, error);
    const struct source *held =
        blueprint_find_part(tensor->blueprint, &tensor->facts.digest, &start);
    return held ? source_read(held, start + within, bytes, size, error)
                : fail(error, ERROR_NEEDS_FILES,
                       "these sizes need a weight in a form that the daemon does not hold; load "
                       "the graph again, with them as its \"example\"");
}

static struct model_tensor *add_tensor(struct blueprint *blueprint, int64_t offset, int64_t bytes)
{
    struct model_tensor *tensor = arena_new(blueprint->arena, struct model_tensor, 1);
    list_push(blueprint->arena, &blueprint->tensors, tensor);
    *tensor = (struct model_tensor){
        .source = {.fd = -1,
                   .name = "a tensor",
                   .size = INT64_MAX,
                   .read = read_tensor,
                   .facts = bytes >= LARGE_TENSOR_BYTES ? &tensor->facts : NULL},
        .facts = {.offset = offset, .bytes = bytes},
        .blueprint = blueprint,
        .handle = blueprint->tensors.count};
    return tensor;
}

int64_t blueprint_add_stored(struct blueprint *blueprint, int64_t buffer, int64_t offset,
                             int64_t bytes)
{
    struct model_tensor *tensor = add_tensor(blueprint, offset, bytes);
    tensor->buffer = buffer;
    return tensor->handle;
}

int64_t blueprint_add_data(struct blueprint *blueprint, const void *data, int64_t bytes)
{
    struct model_tensor *tensor = add_tensor(blueprint, 0, bytes);
    tensor->data = data;
    return tensor->handle;
}

// A small tensor is read once, so that every plan has the same. Lowering refuses one that passes
// the end of its file.
static bool open_tensor(struct model_tensor *tensor, struct error *error)
{
    const struct blueprint *blueprint = tensor->blueprint;
    const struct tensor_facts *facts = &tensor->facts;
    const struct source *file = tensor->file =
        blueprint->client.find_buffer(blueprint->client.context, tensor->buffer, error);
    if (!file)
        return false;
    tensor->source.name = file->name;
    tensor->source.size = file->size;
    if (is_large(tensor) || facts->bytes > file->size - facts->offset)
        return true;
    char *data = arena_alloc(blueprint->arena, (size_t)facts->bytes + 1, 1);
    tensor->data = data;
    return source_read(file, facts->offset, data, (size_t)facts->bytes, error);
}

static const struct source *find_tensor(void *context, int64_t handle, struct error *error)
{
    const struct blueprint *blueprint = context;
    if (handle < 1 || handle > blueprint->tensors.count) {
        fail(error, ERROR_INTERNAL, "there is no tensor %" PRId64, handle);
        return NULL;
    }
    struct model_tensor *tensor = blueprint->tensors.items[handle - 1];
    if (!tensor->is_live && !tensor->data && !tensor->facts.is_absent &&
        !open_tensor(tensor, error)) {
        tensor->data = NULL;
        return NULL;
    }
    tensor->is_live = true;
    return &tensor->source;
}

struct blueprint *blueprint_new(struct arena *arena, struct compile_request *request)
{
    struct blueprint *blueprint = arena_new(arena, struct blueprint, 1);
    *blueprint = (struct blueprint){arena, request->lower, .places.arena = arena};
    request->lower.find_buffer = find_tensor;
    request->lower.context = request->blueprint = blueprint;
    return blueprint;
}

void blueprint_watch(struct blueprint *blueprint, bool is_on)
{
    if (blueprint)
        blueprint->is_watching = is_on;
}

static void survey(struct blueprint *blueprint, const struct plan *plan)
{
    list_each (tensor, &blueprint->tensors)
        (*tensor)->facts.packed_bytes = 0;
    pack_survey(plan);
}

bool blueprint_is_unused(struct blueprint *blueprint, const struct plan *plan)
{
    bool has_large = false;
    survey(blueprint, plan);
    list_each (tensor, &blueprint->tensors) {
        if ((*tensor)->facts.packed_bytes > 0)
            return false;
        has_large |= (*tensor)->is_live && is_large(*tensor);
    }
    return has_large;
}

source_list blueprint_add_spares(struct blueprint *blueprint, struct plan *plan)
{
    source_list spares = {0};
    survey(blueprint, plan);
    list_each (item, &blueprint->tensors) {
        const struct model_tensor *tensor = *item;
        const struct tensor_facts *facts = &tensor->facts;
        if (!tensor->is_live || !is_large(tensor) ||
            !(tensor->was_read || (!facts->table && facts->packed_bytes < facts->bytes)))
            continue;
        int64_t bytes = round_up(facts->bytes, TENSOR_ALIGNMENT);
        list_push(blueprint->arena, &spares, &tensor->source);
        list_push(blueprint->arena, &plan->weights, bytes);
        plan->weight_bytes += bytes;
    }
    return spares;
}

static void put_tree(FILE *stream, const msgpack_object *tree)
{
    msgpack_sbuffer buffer = {0};
    msgpack_packer packer;
    msgpack_packer_init(&packer, &buffer, msgpack_sbuffer_write);
    if (tree && msgpack_pack_object(&packer, *tree) != 0)
        out_of_memory();
    wire_put_bytes(stream, buffer.data, buffer.size);
    msgpack_sbuffer_destroy(&buffer);
}

// Its zone lasts as long as the process.
static const msgpack_object *read_tree(struct arena *arena, struct wire *wire)
{
    size_t size;
    const char *bytes = wire_bytes(wire, &size);
    if (size == 0)
        return NULL;
    msgpack_object *tree = arena_new(arena, msgpack_object, 1);
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    if (!zone || !decode_trusted(bytes, size, zone, tree))
        out_of_memory();
    return tree;
}

static void put_tensor(FILE *stream, const struct model_tensor *tensor)
{
    const struct tensor_facts *facts = &tensor->facts;
    bool has_data = tensor->is_live && !is_large(tensor);
    wire_put_int(stream, facts->offset);
    wire_put_int(stream, facts->bytes);
    wire_put_bytes(stream, tensor->data, has_data ? (size_t)facts->bytes : 0);
    if (!is_large(tensor))
        return;
    wire_put_bytes(stream, &facts->digest, sizeof facts->digest);
    wire_put_int(stream, facts->table ? ((const struct model_tensor *)facts->table)->handle : 0);
    wire_put_int(stream, facts->is_transposed);
}

// Returns the handle of the table that it repeats, or 0.
static int64_t read_one_tensor(struct blueprint *blueprint, struct wire *wire)
{
    int64_t offset = wire_int(wire);
    struct model_tensor *tensor = add_tensor(blueprint, offset, wire_int(wire));
    size_t size;
    const char *data = wire_bytes(wire, &size);
    tensor->data = (int64_t)size == tensor->facts.bytes ? data : NULL;
    tensor->facts.is_absent = true;
    if (!is_large(tensor))
        return 0;
    wire_copy(wire, &tensor->facts.digest, sizeof tensor->facts.digest);
    int64_t table = wire_int(wire);
    tensor->facts.is_transposed = wire_int(wire);
    return table;
}

static void read_tensors(struct blueprint *blueprint, struct wire *wire)
{
    int count = (int)wire_int(wire);
    int64_t *tables = arena_new(blueprint->arena, int64_t, (size_t)count);
    for (int i = 0; i < count; i++)
        tables[i] = read_one_tensor(blueprint, wire);
    for (int i = 0; i < count; i++)
        if (tables[i])
            blueprint->tensors.items[i]->facts.table =
                &blueprint->tensors.items[tables[i] - 1]->source;
}

static void put_graph(FILE *stream, const struct compile_request *request)
{
    wire_put_int(stream, request->precision);
    wire_put_int(stream, request->unfused);
    put_tree(stream, request->lower.document);
    put_tree(stream, request->lower.shapes);
    put_tree(stream, request->lower.state);
}

struct digest blueprint_hash(const struct compile_request *request)
{
    struct wire_buffer buffer;
    put_graph(wire_open(&buffer), request);
    wire_close(&buffer);
    struct digest hash = digest_of(buffer.bytes, buffer.size);
    free(buffer.bytes);
    return hash;
}

struct binary blueprint_encode(const struct blueprint *blueprint,
                               const struct compile_request *request, const weight_parts *parts)
{
    struct wire_buffer buffer;
    FILE *stream = wire_open(&buffer);
    wire_put_bytes(stream, &request->stamp, sizeof request->stamp);
    wire_put_int(stream, request->plain);
    put_graph(stream, request);
    wire_put_int(stream, blueprint->tensors.count);
    list_each (tensor, &blueprint->tensors)
        put_tensor(stream, *tensor);
    wire_put_list(stream, parts);
    return wire_keep(&buffer, blueprint->arena);
}

bool blueprint_decode(struct arena *arena, const struct binary *bytes,
                      struct compile_request *request, struct error *error)
{
    const char *start = bytes->bytes;
    struct wire wire = {.at = start, .end = start + bytes->size};
    struct blueprint *blueprint = blueprint_new(arena, request);
    wire_copy(&wire, &request->stamp, sizeof request->stamp);
    request->plain = wire_int(&wire);
    request->precision = (enum precision)wire_int(&wire);
    request->unfused = wire_int(&wire);
    request->lower.document = read_tree(arena, &wire);
    request->lower.shapes = read_tree(arena, &wire);
    request->lower.state = read_tree(arena, &wire);
    read_tensors(blueprint, &wire);
    wire_list(&wire, arena, &blueprint->parts);
    return !wire.failed || fail(error, ERROR_INTERNAL, "the graph can have no other plan");
}

// NULL where the store has it no longer.
static const struct stored *locate_weight(struct arena *arena, const struct store_calls *store,
                                          const struct digest *key)
{
    struct packed_weight weight = {.key = *key};
    bool is_held = false;
    store->hold(store->context, &weight, 1, &is_held);
    if (!is_held || !store->locate(store->context, &weight))
        return NULL;
    const struct source segment = {.fd = weight.fd, .name = "a weight"};
    const struct stored place = {arena_copy(arena, &segment, sizeof segment), weight.offset};
    return arena_copy(arena, &place, sizeof place);
}

void blueprint_locate_parts(struct blueprint *blueprint, const struct store_calls *store)
{
    const struct stored *weight = NULL;
    list_each (part, &blueprint->parts) {
        if (part == blueprint->parts.items || strcmp(part->weight.hex, part[-1].weight.hex) != 0)
            weight = locate_weight(blueprint->arena, store, &part->weight);
        if (!weight)
            continue;
        const struct stored place = {weight->source, weight->offset + part->offset};
        table_put(&blueprint->places, &part->key, sizeof part->key,
                  arena_copy(blueprint->arena, &place, sizeof place));
    }
}
