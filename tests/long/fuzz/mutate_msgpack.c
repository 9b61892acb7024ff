// Mutates msgpack value by value, since a change to its bytes seldom leaves it well formed.
#include "base/arena.h"
#include "base/dtype.h"
#include "base/util.h"
#include "ops/operator.h"
#include "proto/decode.h"
#include "proto/message.h"
#include "tests/long/fuzz/fuzz.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t capacity, unsigned seed);

struct tree {
    struct decoded decoded;
    LIST(msgpack_object *) values;
};

struct mutation {
    struct arena arena;
    unsigned seed;
    struct tree patient, donor;
};

static size_t below(struct mutation *mutation, size_t count)
{
    return (size_t)rand_r(&mutation->seed) % count;
}

// Of a long array only the start, or its items would draw every mutation.
static void gather(struct arena *arena, struct tree *tree, msgpack_object *object)
{
    list_push(arena, &tree->values, object);
    if (object->type == MSGPACK_OBJECT_ARRAY)
        for (uint32_t i = 0; i < object->via.array.size && i < 24; i++)
            gather(arena, tree, &object->via.array.ptr[i]);
    if (object->type == MSGPACK_OBJECT_MAP)
        for (uint32_t i = 0; i < object->via.map.size; i++)
            gather(arena, tree, &object->via.map.ptr[i].val);
}

static bool read_tree(struct arena *arena, struct tree *tree, const uint8_t *bytes, size_t size)
{
    struct error error;
    if (!decode_map(&tree->decoded, arena_copy(arena, bytes, size), size, 0, &error))
        return false;
    gather(arena, tree, &tree->decoded.root);
    return true;
}

static msgpack_object *pick(struct mutation *mutation, const struct tree *tree)
{
    return tree->values.items[below(mutation, (size_t)tree->values.count)];
}

// Mostly a number, since a changed name seldom gets past the first check.
static msgpack_object *pick_victim(struct mutation *mutation)
{
    msgpack_object *victim = pick(mutation, &mutation->patient);
    double ignored;
    for (int tries = 0; !as_number(victim, &ignored) && tries < 3; tries++)
        victim = pick(mutation, &mutation->patient);
    return victim;
}

static msgpack_object donation_like(struct mutation *mutation, msgpack_object_type type)
{
    const msgpack_object *gift = pick(mutation, &mutation->donor);
    for (int tries = 0; gift->type != type && tries < 50; tries++)
        gift = pick(mutation, &mutation->donor);
    return *gift;
}

static msgpack_object integer_near(struct mutation *mutation, int64_t old)
{
    static const int powers[] = {4, 8, 16, 20, 31, 32, 56, 62, 63};
    uint64_t bits = below(mutation, 2) ? (uint64_t)old : 0;
    if (below(mutation, 3) == 0)
        bits = UINT64_C(1) << powers[below(mutation, COUNT_OF(powers))];
    bits += below(mutation, 5) - 2;
    int64_t value = (int64_t)(below(mutation, 8) ? bits : -bits);
    return (msgpack_object){value < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
                                      : MSGPACK_OBJECT_POSITIVE_INTEGER,
                            {.i64 = value}};
}

static const char *any_operator(struct mutation *mutation)
{
    size_t count = 1;
    while (operator_at((int)count))
        count++;
    return operator_at((int)below(mutation, count))->name;
}

static msgpack_object string_like(struct mutation *mutation, const msgpack_object *old)
{
    char text[32] = "";
    enum dtype dtype;
    as_string(old, text, sizeof text);
    const char *word = below(mutation, 8) ? NULL : "";
    if (find_operator(text))
        word = any_operator(mutation);
    else if (dtype_from_name(text, &dtype))
        word = dtype_name((enum dtype)below(mutation, DTYPE_COUNT));
    if (!word)
        return donation_like(mutation, MSGPACK_OBJECT_STR);
    return (msgpack_object){MSGPACK_OBJECT_STR, {.str = {(uint32_t)strlen(word), word}}};
}

// Drops an item, or adds one from `gifts`.
static void *resized(struct mutation *mutation, void *items, uint32_t *count, size_t size,
                     const void *gifts, uint32_t gift_count)
{
    char *copy = arena_alloc(&mutation->arena, *count + 1, size);
    if (*count)
        memcpy(copy, items, *count * size);
    if (*count && (!gift_count || below(mutation, 2))) {
        size_t at = below(mutation, (*count)--);
        memmove(copy + at * size, copy + (at + 1) * size, (*count - at) * size);
    } else if (gift_count) {
        memcpy(copy + (*count)++ * size, (const char *)gifts + below(mutation, gift_count) * size,
               size);
    }
    return copy;
}

static void reshape(struct mutation *mutation, msgpack_object *object)
{
    msgpack_object gift = donation_like(mutation, object->type);
    bool alike = gift.type == object->type;
    if (object->type == MSGPACK_OBJECT_ARRAY)
        object->via.array.ptr =
            resized(mutation, object->via.array.ptr, &object->via.array.size, sizeof *object,
                    gift.via.array.ptr, alike ? gift.via.array.size : 0);
    else
        object->via.map.ptr =
            resized(mutation, object->via.map.ptr, &object->via.map.size, sizeof(msgpack_object_kv),
                    gift.via.map.ptr, alike ? gift.via.map.size : 0);
}

static void mutate_value(struct mutation *mutation, msgpack_object *object)
{
    static const double reals[] = {0, -1, 0.5, 3, 1e-30, 1e30, -1e300, INFINITY, NAN};
    if (below(mutation, 16) == 0)
        *object = *pick(mutation, &mutation->donor);
    else if (object->type == MSGPACK_OBJECT_ARRAY || object->type == MSGPACK_OBJECT_MAP)
        reshape(mutation, object);
    else if (object->type == MSGPACK_OBJECT_STR)
        *object = string_like(mutation, object);
    else if (object->type == MSGPACK_OBJECT_FLOAT32 || object->type == MSGPACK_OBJECT_FLOAT64)
        *object = (msgpack_object){MSGPACK_OBJECT_FLOAT64,
                                   {.f64 = reals[below(mutation, COUNT_OF(reals))]}};
    else if (object->type == MSGPACK_OBJECT_BIN && object->via.bin.size)
        LLVMFuzzerMutate((uint8_t *)object->via.bin.ptr, object->via.bin.size,
                         object->via.bin.size);
    else
        *object = integer_near(mutation, object->via.i64);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t capacity, unsigned seed)
{
    struct mutation mutation = {.seed = seed};
    struct message message = {0};
    size_t size = 0;
    if (read_tree(&mutation.arena, &mutation.patient, first, first_size) &&
        read_tree(&mutation.arena, &mutation.donor, second, second_size)) {
        mutate_value(&mutation, pick_victim(&mutation));
        message_start(&message);
        put_entries(&message, &mutation.patient.decoded.root);
        if (message_finish(&message) && message_body_size(&message) <= capacity)
            memcpy(out, message_body(&message), size = message_body_size(&message));
    }
    message_free(&message);
    decoded_free(&mutation.patient.decoded);
    decoded_free(&mutation.donor.decoded);
    arena_free(&mutation.arena);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    size_t mutated =
        seed % 16 ? LLVMFuzzerCustomCrossOver(bytes, size, bytes, size, bytes, capacity, seed) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(bytes, size, capacity);
}
