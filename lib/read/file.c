#include "read/file.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool file_refuse_stand_in(const struct source *file, struct error *error)
{
    static const struct {
        const char *start, *message;
    } stand_ins[] = {
        {"version https://git-lfs", "this is a Git LFS pointer, not the file; run `git lfs pull`"},
        {"<!doctype html", "this is a web page; download the raw file"},
        {"<html", "this is a web page; download the raw file"},
        {"PK\3\4", "this is a zip archive, as a PyTorch checkpoint or an .npz is; export the model "
                   "to ONNX, or save one array with numpy.save"},
        {"\x1f\x8b\x08", "this is compressed with gzip; unpack it first"},
    };
    char bytes[32];
    size_t size = (size_t)min64(file->size, sizeof bytes);
    if (size == 0)
        return fail(error, ERROR_INVALID_GRAPH, "the file is empty");
    if (!source_read(file, 0, bytes, size, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++) {
        size_t length = strlen(stand_ins[i].start);
        if (size >= length && strncasecmp(bytes, stand_ins[i].start, length) == 0)
            return fail(error, ERROR_INVALID_GRAPH, "%s", stand_ins[i].message);
    }
    return true;
}

bool file_read(const struct source *file, struct file_bytes *whole, struct error *error)
{
    *whole = (struct file_bytes){0};
    if (!file_refuse_stand_in(file, error))
        return false;
    size_t size = (size_t)file->size;
    *whole = (struct file_bytes){malloc(size), size};
    if (!whole->bytes)
        return fail(error, ERROR_LIMIT_EXCEEDED, "out of memory for its %zu bytes", size);
    if (source_read(file, 0, whole->bytes, size, error))
        return true;
    file_free(whole);
    return false;
}

void file_free(struct file_bytes *whole)
{
    free(whole->bytes);
    *whole = (struct file_bytes){0};
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}
