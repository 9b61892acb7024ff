#include "ops/reads.h"

#include "base/util.h"
#include "ops/schema.h"

#include <string.h>

enum { LARGEST_SETTING = 64 }; // elements; a larger input is data

static void pass_reads_back(const operation_list *operations, bool with_sizes);

static const struct operation *first_reader(const value_list *values)
{
    list_each (value, values)
        if (*value && (*value)->reader)
            return (*value)->reader;
    return NULL;
}

// A loop's results may each come from any of its body's. Returns a reader of the subgraph's inputs.
static const struct operation *pass_reads_into(const struct operation *operation,
                                               const struct subgraph *subgraph, bool with_sizes)
{
    const value_list *outputs = &operation->outputs;
    for (int i = 0; i < subgraph->outputs.count; i++) {
        const struct value *own = i < outputs->count ? outputs->items[i] : NULL;
        struct value *result = subgraph->outputs.items[i];
        if (!result->reader)
            result->reader = subgraph->inputs.count ? first_reader(outputs)
                             : own                  ? own->reader
                                                    : NULL;
    }
    pass_reads_back(&subgraph->operations, with_sizes);
    return first_reader(&subgraph->inputs);
}

static void pass_reads_to_inputs(const struct operation *operation, bool with_sizes)
{
    const struct operation *reader = first_reader(&operation->outputs);
    list_each (subgraph, &operation->subgraphs) {
        const struct operation *inner = pass_reads_into(operation, subgraph, with_sizes);
        reader = reader ? reader : inner;
    }
    for (int i = 0; i < operation->inputs.count; i++) {
        const struct parameter *parameter = schema_input(operation->schema, i);
        struct value *input = operation->inputs.items[i];
        if (input && (parameter->is_read || (parameter->is_size && with_sizes))) {
            input->reader = operation;
            input->is_read_directly = true;
        } else if (input && !parameter->is_unread && !input->reader) {
            input->reader = reader;
        }
    }
}

static void pass_reads_back(const operation_list *operations, bool with_sizes)
{
    for (int i = operations->count - 1; i >= 0; i--)
        if (operations->items[i]->schema)
            pass_reads_to_inputs(operations->items[i], with_sizes);
}

static bool is_setting(const struct value *input)
{
    return input->reader &&
           (input->is_read_directly || shape_count(&input->shape) <= LARGEST_SETTING);
}

void survey_reads(struct document *document, struct unsupported *unsupported, name_list *needed)
{
    pass_reads_back(&document->operations, false);
    list_each (item, &document->inputs) {
        const struct value *input = *item;
        if (is_setting(input))
            list_push(unsupported->by_phrase.arena, needed, input->name);
        if (!input->reader || is_setting(input))
            continue;
        struct error error;
        fail(&error, ERROR_UNSUPPORTED,
             "%s with a setting that is computed at run time from input '%.200s'",
             input->reader->origin.op, input->name);
        unsupported_take_node(unsupported, &error, &input->reader->origin);
    }
}

name_list inputs_that_set_sizes(struct arena *arena, struct document *document)
{
    name_list names = {0};
    pass_reads_back(&document->operations, true);
    list_each (input, &document->inputs)
        if (is_setting(*input))
            list_push(arena, &names, (*input)->name);
    return names;
}
