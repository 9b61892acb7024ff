#include "tests/long/fuzz/read_model.h"

#include "read/describe.h"
#include "read/edit.h"
#include "read/references.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const struct source *as_file(const uint8_t *bytes, size_t size)
{
    static struct source file;
    struct error error;
    int fd = file.name ? file.fd : memfd_create("fuzz", MFD_CLOEXEC);
    if (pwrite(fd, bytes, size, 0) != (ssize_t)size || ftruncate(fd, (off_t)size) != 0 ||
        !source_open(&file, fd, "fuzz", &error))
        abort();
    return &file;
}

static const struct source *find_file(void *file, const char *name, struct error *error)
{
    if (name[0] != 'm')
        return file;
    fail(error, ERROR_NEEDS_FILES, "it is missing");
    return NULL;
}

struct model new_model(const struct source *file)
{
    return (struct model){
        .find_file = find_file, .context = (void *)file, .max_tensor_bytes = 1 << 24};
}

static void edit(struct model *model)
{
    struct error error;
    struct tree *tree = &model->tree;
    const char *input = tree_text(tree, tree_at(tree_get(&model->document, "inputs"), 0), "name");
    const char *output = tree_to_string(tree, tree_at(tree_get(&model->document, "outputs"), 0));
    msgpack_object value = tree_map(tree, 1), outputs = tree_strings(tree, &output, 1);
    tree_add(&value, "data", tree_bytes("", 0));
    model_bind_constant(model, input, &value, &error);
    model_cut(model, &outputs, &error);
    if (model_find_files(model, &error))
        model_each_tensor(model, NULL, tensor_read_in, &error);
}

// Whatever the file holds, a client must be able to decode the reply.
static void describe(const struct model *model, const msgpack_object *declared)
{
    struct message message = {0};
    struct decoded decoded = {0};
    struct error error;
    message_start(&message);
    model_describe(model, declared, &message);
    if (!message_finish(&message) ||
        !decode_map(&decoded, message_body(&message), message_body_size(&message), 0, &error))
        abort();
    decoded_free(&decoded);
    message_start(&message);
    put_object(&message, "graph", &model->document);
    message_free(&message);
}

void read_model(enum model_format format, const struct source *file)
{
    struct error error;
    struct model model = new_model(file);
    if (model_read(&model, file, format, &error)) {
        msgpack_object declared = model.document;
        describe(&model, &declared);
        edit(&model);
        describe(&model, &declared);
    }
    model_free(&model);
}
