// Flat records that pass between this program's own processes, through memfds.
#pragma once

#include "base/arena.h"
#include "base/binary.h"

#include <stdint.h>
#include <stdio.h>

// A stream into memory. After wire_close, the bytes are the caller's to free.
struct wire_buffer {
    FILE *stream;
    char *bytes;
    size_t size;
};

FILE *wire_open(struct wire_buffer *buffer);
void wire_close(struct wire_buffer *buffer);
// Closes it, and moves the bytes into the arena.
struct binary wire_keep(struct wire_buffer *buffer, struct arena *arena);

// Writers leave any failure in the stream, for one check with ferror or fclose.
void wire_put_int(FILE *stream, int64_t value);
void wire_put_bytes(FILE *stream, const void *bytes, size_t size);
// NULL is written as "".
void wire_put_string(FILE *stream, const char *string);

// Past the end, a reader yields zeros and empty strings, and sets `failed`.
struct wire {
    const char *at, *end;
    bool failed;
};

// Copies a file's bytes into the arena.
struct wire wire_from_file(struct arena *arena, int fd);
int64_t wire_int(struct wire *wire);
// These point into the wire's own bytes.
const void *wire_bytes(struct wire *wire, size_t *size);
const char *wire_string(struct wire *wire);
// For a record written with wire_put_bytes.
void wire_copy(struct wire *wire, void *record, size_t size);

// For a LIST of records that hold no pointer. Reading copies them into the arena.
#define wire_put_list(stream, list)                                                                \
    wire_put_bytes(stream, (list)->items, (size_t)(list)->count * sizeof *(list)->items)
#define wire_list(wire, arena, list)                                                               \
    ((list)->items = wire_records(wire, arena, sizeof *(list)->items, &(list)->count),             \
     (list)->capacity = (list)->count)
void *wire_records(struct wire *wire, struct arena *arena, size_t size, int *count);
