#include "codegen/families/common/words.h"

#include "base/dots.h"

extern const char skeleton_words[];

void words_define(struct writer *writer, const struct problem *problem)
{
    bool is_whole = !dtype_is_float(problem->root->dtype);
    writer_define(writer, "HAS_WORDS", has_words(problem->root));
    writer_define_text(writer, "SUM", is_whole ? "int" : "float");
    if (!has_words(problem->root))
        return;
    struct word_form form = word_form_of(problem->target);
    writer_define(writer, "WORD_BYTES", (int64_t)dtype_size(form.word));
    writer_define(writer, "LEFT_IS_SIGNED", form.left == DTYPE_I8);
    writer_skeleton(writer, skeleton_words);
}

struct node *padding_of(struct graph *graph, const struct node *root, struct size count)
{
    if (root->input_count > 2)
        return ir_broadcast(graph, root->inputs[2], EXTENTS(count));
    return ir_zeros(graph, has_words(root) ? root->inputs[0]->dtype : DTYPE_F32, EXTENTS(count));
}

void padding_define(struct writer *writer, const struct node *node, int operand)
{
    bool is_given = node->stage->problem->root->input_count > 2 && operand < node->input_count;
    writer_define_text(writer, "PADDING", is_given ? "load_padding(ARGS, 0)" : "0");
    if (is_given)
        writer_load(writer, "load_padding", operand,
                    (struct access){node->inputs[operand]->shape, 0, 1});
}
