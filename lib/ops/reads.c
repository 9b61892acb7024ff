#include "ops/reads.h"

#include "ops/schema.h"

static void pass_reads_to_inputs(const struct operation *operation)
{
    const struct operation *reader = NULL;
    list_each (output, &operation->outputs)
        if (*output && (*output)->reader)
            reader = (*output)->reader;
    for (int i = 0; i < operation->inputs.count; i++) {
        const struct parameter *parameter = schema_input(operation->schema, i);
        struct value *input = operation->inputs.items[i];
        if (input && parameter->is_read) {
            input->reader = operation;
            input->is_read_directly = true;
        } else if (input && !parameter->is_unread && !input->reader) {
            input->reader = reader;
        }
    }
}

void survey_reads(struct document *document, struct unsupported *unsupported, name_list *needed)
{
    enum { LARGEST_SETTING = 64 }; // elements; a larger input is data
    for (int i = document->operations.count - 1; i >= 0; i--)
        if (document->operations.items[i]->schema)
            pass_reads_to_inputs(document->operations.items[i]);
    list_each (item, &document->inputs) {
        const struct value *input = *item;
        if (!input->reader)
            continue;
        if (input->is_read_directly || shape_count(&input->shape) <= LARGEST_SETTING) {
            list_push(unsupported->by_phrase.arena, needed, input->name);
            continue;
        }
        struct error error;
        fail(&error, ERROR_UNSUPPORTED,
             "%s with a shape or setting that is computed at run time from input '%.200s'",
             input->reader->origin.op, input->name);
        unsupported_take(unsupported, &error, "node", input->reader->origin.name);
        unsupported->suggests_cut = true;
    }
}
