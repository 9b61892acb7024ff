#include "base/table.h"

#include <stdint.h>
#include <string.h>

struct table_entry {
    const void *key;
    size_t size;
    uint64_t hash;
    void *value;
};

// The high bits are folded down because only the low ones pick a slot.
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

// A word at a time, since most keys are arrays of them.
static uint64_t hash_bytes(const unsigned char *bytes, size_t size)
{
    uint64_t hash = size, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *bytes++;
    return mix(mix(hash, word), 0);
}

static struct table_entry *slot(const struct table *table, const void *key, size_t size,
                                uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0))
            return entry;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 16;
    table->entries = arena_new(table->arena, struct table_entry, table->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct table_entry *entry = &old.entries[i];
        if (entry->key)
            *slot(table, entry->key, entry->size, entry->hash) = *entry;
    }
}

void *table_get(const struct table *table, const void *key, size_t size)
{
    return table->count ? slot(table, key, size, hash_bytes(key, size))->value : NULL;
}

void table_put(struct table *table, const void *key, size_t size, void *value)
{
    if (table->count * 2 >= table->capacity)
        grow(table);
    uint64_t hash = hash_bytes(key, size);
    struct table_entry *entry = slot(table, key, size, hash);
    if (!entry->key) {
        *entry = (struct table_entry){arena_copy(table->arena, key, size), size, hash, NULL};
        table->count++;
    }
    entry->value = value;
}
