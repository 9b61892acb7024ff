#include "tests/long/fuzz/send_model.h"

#include "proto/message.h"
#include "read/edit.h"

static void edit(struct model *model)
{
    struct error error;
    struct tree *tree = &model->tree;
    const char *input = tree_text(tree, tree_at(tree_get(&model->document, "inputs"), 0), "name");
    const char *output = tree_to_string(tree, tree_at(tree_get(&model->document, "outputs"), 0));
    model_bind_constant(model, input, &(struct array){DTYPE_I64, SHAPE(1), &(int64_t){1}}, &error);
    model_cut(model, &output, 1, &error);
    if (model_share_constants(model, &error))
        model_set_buffer(model, 1);
}

static void pack(const struct model *model)
{
    struct message message = {0};
    message_start(&message);
    put_object(&message, "graph", &model->document);
    message_finish(&message);
    message_free(&message);
}

void send_model(enum model_format format, const uint8_t *bytes, size_t size)
{
    struct error error;
    struct model model = {0};
    if (model_parse(&model, format, bytes, size, &error)) {
        pack(&model);
        edit(&model);
        pack(&model);
    }
    model_free(&model);
}
