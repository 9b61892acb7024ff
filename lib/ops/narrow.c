#include "ops/narrow.h"

#include "ops/bfloat16.h"
#include "ops/fields.h"
#include "proto/decode.h"

#include <stdio.h>
#include <string.h>

#define QUANTIZERS " QuantizeLinear com.microsoft.QuantizeLinear "
#define MOVERS                                                                                     \
    " Concat Expand Flatten Gather Identity Pad Reshape Slice Split Squeeze Tile Transpose "       \
    "Unsqueeze "

// `names` has a space on both sides of each.
static bool is_among(const struct operation *operation, const char *names)
{
    char word[64];
    snprintf(word, sizeof word, " %s ", operation->origin.op);
    return strstr(names, word);
}

static const struct narrow_type *type_of_input(const struct operation *operation, int place)
{
    const value_list *inputs = &operation->inputs;
    return place < inputs->count && inputs->items[place] ? inputs->items[place]->narrow : NULL;
}

static const struct narrow_type *named_by(const struct operation *operation, const char *attribute)
{
    return narrow_from_onnx(map_int(operation->attributes, attribute, 0));
}

bool names_narrow_result(const struct schema *schema, const msgpack_object_kv *attribute)
{
    int64_t code = 0;
    as_int(&attribute->val, &code);
    if (strcmp(schema->row->name, "Cast") == 0)
        return string_is(&attribute->key, "to") && is_bfloat16(narrow_from_onnx(code));
    return strcmp(schema->row->name, "QuantizeLinear") == 0 &&
           string_is(&attribute->key, "output_dtype") &&
           find_parameter(&schema->attributes, "output_dtype") && is_nibble(narrow_from_onnx(code));
}

// Whether the operator's result is the same where that input's codes are held in bytes.
static bool takes_nibbles(const struct operation *operation, int place)
{
    if (is_among(operation, QUANTIZERS))
        return place == 2;
    if (is_among(operation, " CastLike "))
        return place == 0;
    return operation->subgraphs.count || is_among(operation, MOVERS) ||
           is_among(operation, " Cast DequantizeLinear Shape Size com.microsoft.DequantizeLinear "
                               "com.microsoft.GatherBlockQuantized ");
}

static void survey_inputs(struct operation *operation, struct unsupported *unsupported)
{
    struct error error;
    for (int i = 0; operation->schema && i < operation->inputs.count; i++) {
        const struct narrow_type *type = type_of_input(operation, i);
        if (!is_nibble(type) || takes_nibbles(operation, i))
            continue;
        fail(&error, ERROR_UNSUPPORTED, "%s with input %d, which is %s", operation->origin.op, i,
             type->name);
        unsupported_take_node(unsupported, &error, &operation->origin);
        operation->schema = NULL;
    }
}

static const struct narrow_type *type_of_result(const struct operation *operation)
{
    if (is_among(operation, " Cast "))
        return named_by(operation, "to");
    if (is_among(operation, " CastLike "))
        return type_of_input(operation, 1);
    if (is_among(operation, QUANTIZERS)) {
        const struct narrow_type *type = map_int(operation->attributes, "output_dtype", 0)
                                             ? named_by(operation, "output_dtype")
                                             : type_of_input(operation, 2);
        return is_nibble(type) ? type : NULL;
    }
    if (is_among(operation, MOVERS) && type_of_input(operation, 0))
        return type_of_input(operation, 0);
    for (int i = 0; i < operation->inputs.count; i++)
        if (is_bfloat16(type_of_input(operation, i)))
            return type_of_input(operation, i);
    return narrow_type_of(map_get(operation->attributes, "value"));
}

// How many of an operator's first outputs have that type.
static int typed_outputs(const struct operation *operation)
{
    if (is_among(operation, " ArgMax ArgMin Equal Greater GreaterOrEqual IsInf IsNaN Less "
                            "LessOrEqual NonZero QLinearMatMul Shape Size "))
        return 0;
    return is_among(operation, " Dropout MaxPool TopK ") ? 1 : operation->outputs.count;
}

static void mark(struct value *value, const struct narrow_type *type)
{
    if (value && type)
        value->narrow = type;
}

// A subgraph's inputs and outputs end with those of its node.
static void pass_on(const value_list *from, const value_list *to)
{
    for (int i = 1; i <= from->count && i <= to->count; i++)
        if (from->items[from->count - i])
            mark(to->items[to->count - i], from->items[from->count - i]->narrow);
}

static void survey_among(const operation_list *operations, struct unsupported *unsupported)
{
    list_each (item, operations) {
        struct operation *operation = *item;
        list_each (subgraph, &operation->subgraphs) {
            pass_on(&operation->inputs, &subgraph->inputs);
            survey_among(&subgraph->operations, unsupported);
            pass_on(&subgraph->outputs, &operation->outputs);
        }
        survey_inputs(operation, unsupported);
        const struct narrow_type *type =
            operation->schema && !operation->subgraphs.count ? type_of_result(operation) : NULL;
        if (is_bfloat16(type) && is_among(operation, " Cast CastLike "))
            round_to_bfloat16(unsupported->by_phrase.arena, operation);
        for (int i = 0; type && i < typed_outputs(operation); i++)
            mark(operation->outputs.items[i], type);
    }
}

void survey_narrow_types(const struct document *document, struct unsupported *unsupported)
{
    struct error error;
    list_each (constant, &document->constants)
        mark(*constant, narrow_type_of((*constant)->constant));
    survey_among(&document->operations, unsupported);
    list_each (output, &document->outputs) {
        if (!(*output)->narrow)
            continue;
        fail(&error, ERROR_UNSUPPORTED, "dtype %s", (*output)->narrow->name);
        unsupported_take(unsupported, &error, "output", (*output)->name);
    }
}
