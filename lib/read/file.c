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

static const struct other_model {
    int offset; // -1 for anywhere in the first entry of a zip archive
    const char *mark, *kind, *advice;
} other_models[] = {
    {4, "ORTM", "a model in ONNX Runtime's own format (.ort)",
     "use the .onnx that it was made from"},
    {4, "TFL3", "a TensorFlow Lite model (.tflite)", "convert it to ONNX, as with tf2onnx"},
    {0, "GGUF", "a GGUF file of llama.cpp (.gguf)", "export the original model to ONNX"},
    {-1, "/data.pkl", "a PyTorch checkpoint (.pt)", "export the model to ONNX with torch.onnx"},
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "a PyTorch checkpoint (.pt)",
     "export the model to ONNX with torch.onnx"},
    {0, "\x89HDF\r\n", "an HDF5 file, as Keras saves (.h5)", "export the model to ONNX"},
};

static bool has_mark(const char *bytes, size_t size, const struct other_model *other)
{
    size_t length = strlen(other->mark);
    if (other->offset >= 0)
        return memcmp(bytes + other->offset, other->mark, length) == 0;
    return memcmp(bytes, "PK\3\4", 4) == 0 && memmem(bytes, size, other->mark, length);
}

bool file_refuse_other_model(const struct source *file, struct error *error)
{
    char bytes[320] = {0};
    if (!source_read(file, 0, bytes, (size_t)min64(file->size, sizeof bytes), error))
        return false;
    for (size_t i = 0; i < COUNT_OF(other_models); i++)
        if (has_mark(bytes, sizeof bytes, &other_models[i]))
            return fail(error, ERROR_INVALID_GRAPH, "this is %s, not an ONNX model; %s",
                        other_models[i].kind, other_models[i].advice);
    // The length of a header, which is under 4 GiB, and then its JSON.
    return memcmp(bytes + 4, "\0\0\0\0{\"", 6) != 0 ||
           fail(error, ERROR_INVALID_GRAPH,
                "this is a safetensors file, which has weights but no graph; export the model to "
                "ONNX");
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
