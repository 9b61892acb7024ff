#include "executable/wire.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

FILE *wire_open(struct wire_buffer *buffer)
{
    buffer->stream = open_memstream(&buffer->bytes, &buffer->size);
    if (!buffer->stream)
        out_of_memory();
    return buffer->stream;
}

void wire_close(struct wire_buffer *buffer)
{
    if (ferror(buffer->stream) || fclose(buffer->stream) != 0)
        out_of_memory();
}

struct binary wire_keep(struct wire_buffer *buffer, struct arena *arena)
{
    wire_close(buffer);
    struct binary copy = {.bytes = arena_copy(arena, buffer->bytes, buffer->size),
                          .size = buffer->size};
    free(buffer->bytes);
    return copy;
}

void wire_put_int(FILE *stream, int64_t value)
{
    fwrite(&value, sizeof value, 1, stream);
}

// A NUL follows, so that any bytes can be read as a string.
void wire_put_bytes(FILE *stream, const void *bytes, size_t size)
{
    wire_put_int(stream, (int64_t)size);
    if (size)
        fwrite(bytes, 1, size, stream);
    fputc('\0', stream);
}

void wire_put_string(FILE *stream, const char *string)
{
    wire_put_bytes(stream, string ? string : "", string ? strlen(string) : 0);
}

struct wire wire_from_file(struct arena *arena, int fd)
{
    struct stat info;
    size_t size = fstat(fd, &info) == 0 ? (size_t)info.st_size : 0;
    char *bytes = arena_new(arena, char, size + 1);
    ssize_t got = pread(fd, bytes, size, 0);
    return (struct wire){.at = bytes, .end = bytes + (got > 0 ? got : 0)};
}

static const char *take(struct wire *wire, size_t size)
{
    wire->failed |= size > (size_t)(wire->end - wire->at);
    if (wire->failed)
        return NULL;
    wire->at += size;
    return wire->at - size;
}

int64_t wire_int(struct wire *wire)
{
    int64_t value = 0;
    const char *bytes = take(wire, sizeof value);
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return value;
}

const void *wire_bytes(struct wire *wire, size_t *size)
{
    *size = (size_t)wire_int(wire);
    const char *bytes = take(wire, *size);
    if (take(wire, 1))
        return bytes;
    *size = 0;
    return "";
}

const char *wire_string(struct wire *wire)
{
    size_t size;
    return wire_bytes(wire, &size);
}

void wire_copy(struct wire *wire, void *record, size_t size)
{
    size_t found;
    const void *bytes = wire_bytes(wire, &found);
    wire->failed |= found != size;
    if (wire->failed)
        memset(record, 0, size);
    else
        memcpy(record, bytes, size);
}

void *wire_records(struct wire *wire, struct arena *arena, size_t size, int *count)
{
    size_t found;
    const void *bytes = wire_bytes(wire, &found);
    *count = (int)(found / size);
    return found ? arena_copy(arena, bytes, found) : NULL;
}
