// A load request's graph, through all that a compile helper does before it needs a driver.
#include "codegen/explain/explain.h"
#include "codegen/planner.h"
#include "ops/lower.h"
#include "passes/hash.h"
#include "proto/decode.h"
#include "proto/memfd.h"
#include "tests/long/fuzz/fuzz.h"
#include "weights/pack.h"

#include <assert.h>
#include <stdio.h>
#include <unistd.h>

// Small, so that the time goes into many graphs rather than into folding one.
enum { MAX_NODES = 64, MAX_TENSOR_BYTES = 1 << 16, MAX_PACKED_BYTES = 1 << 20 };

static const struct source *find_buffer(void *context, int64_t handle, struct error *error)
{
    static const uint8_t bytes[300] = {1, 0, 0, 0, 0, 0, 0, 0, 2};
    static struct source source;
    (void)context;
    if (!source.name)
        source_open(&source, memfd_from_bytes("buffer", bytes, sizeof bytes, error), "it", error);
    return handle == 1 || fail(error, ERROR_BAD_REQUEST, "no such buffer") ? &source : NULL;
}

static struct target target_numbered(int64_t number)
{
    int count = 1;
    while (target_preset_name(count))
        count++;
    struct target target;
    target_from_name(target_preset_name((int)((uint64_t)number % (uint64_t)count)), &target);
    return target;
}

static void check_extents(const struct plan *plan)
{
    list_each (launch, &plan->launches)
        list_each (argument, &launch->arguments) {
            if (argument->space == SPACE_INPUT || argument->space == SPACE_OUTPUT ||
                argument->space == SPACE_VARIABLE)
                continue;
            int64_t room = argument->space == SPACE_ARENA ? plan->arena_bytes
                                                          : plan->weights.items[argument->port];
            assert(argument->offset >= 0 && argument->offset + argument->bytes <= room);
        }
}

static bool compile(struct arena *arena, const msgpack_object *request, struct error *error)
{
    struct lower_request lower = {map_get(request, "graph"),
                                  map_get(request, "shapes"),
                                  map_get(request, "example"),
                                  map_get(request, "state"),
                                  MAX_NODES,
                                  MAX_TENSOR_BYTES,
                                  .find_buffer = find_buffer};
    name_list needed = {0};
    struct graph *graph = lower_document(arena, &lower, &needed, error);
    if (!graph)
        return false;
    struct target target = target_numbered(map_int(request, "target", 0));
    int64_t flags = map_int(request, "flags", 0);
    struct plan_options options = {
        .target = &target, .precision = flags & 1, .unfused = flags & 2, .plain = flags & 4};
    graph_hash(graph, options.precision, options.unfused);
    struct plan plan = {0};
    if (!plan_graph(graph, &options, &plan))
        return false;
    check_extents(&plan);
    plan_explain(&plan, (enum explain_format)(flags >> 3 & 3));
    struct packing packing;
    return plan.weight_bytes > MAX_PACKED_BYTES ||
           (pack_weights(arena, &plan, NULL, NULL, &packing, error) && close(packing.fd) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct decoded decoded;
    struct error error;
    if (!decode_map(&decoded, bytes, size, 0, &error) || !map_get(&decoded.root, "graph"))
        return -1;
    struct arena arena = {0};
    error.code = ERROR_NONE;
    if (!compile(&arena, &decoded.root, &error)) {
        // A graph is taken or refused: nothing that a client sends is the compiler's own fault.
        if (error.code == ERROR_INTERNAL)
            fprintf(stderr, "%s\n", error.message);
        assert(error.code != ERROR_NONE && error.code != ERROR_INTERNAL);
    }
    arena_free(&arena);
    return 0;
}
