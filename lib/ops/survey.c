#include "ops/survey.h"

#include "ops/fields.h"
#include "ops/narrow.h"
#include "ops/schema.h"
#include "proto/decode.h"

#include <string.h>

static const struct schema *find_schema(struct table *schemas, const char *name, int opset,
                                        struct error *error)
{
    const struct schema *schema = table_get(schemas, name, strlen(name));
    if (schema)
        return schema;
    const struct onnx_operator *row = find_operator(name);
    if (!row) {
        fail(error, ERROR_UNSUPPORTED, "operator %.100s", name);
    } else if (opset < row->since) {
        fail(error, ERROR_UNSUPPORTED, "%s at opset %d, as it needs %d or later", name, opset,
             row->since);
    } else {
        schema = schema_parse(schemas->arena, row, opset);
        table_put(schemas, name, strlen(name), (void *)schema);
    }
    return schema;
}

static bool is_op(const struct operation *operation, const char *op)
{
    return strcmp(operation->origin.op, op) == 0;
}

// Only what is unsupported fails here; lowering finds any other fault.
static bool check_tensor(const msgpack_object *map, bool is_port, struct error *error)
{
    enum dtype dtype;
    return ((is_port ? read_dtype : read_stored_dtype)(map, &dtype, error) &&
            read_dimensions(map, &(msgpack_object_array){0}, error)) ||
           error->code != ERROR_UNSUPPORTED;
}

static bool survey_attribute(const struct schema *schema, const msgpack_object_kv *attribute,
                             struct error *error)
{
    if (names_narrow_result(schema, attribute))
        return true;
    return check_attribute(schema, attribute, error) && check_tensor(&attribute->val, false, error);
}

// False too where only lowering can tell.
static bool is_constantly_true(const struct value *value)
{
    const msgpack_object *tensor = value->producer && is_op(value->producer, "Constant")
                                       ? map_get(value->producer->attributes, "value")
                                       : value->constant;
    const msgpack_object *data = map_get(tensor, "data");
    bool truth = false;
    int64_t number = 0;
    if (data && data->type == MSGPACK_OBJECT_BIN)
        return data->via.bin.size == 1 && *data->via.bin.ptr;
    if (data && data->type == MSGPACK_OBJECT_ARRAY && data->via.array.size == 1 &&
        !as_bool(data->via.array.ptr, &truth))
        as_int(data->via.array.ptr, &number);
    return truth || number;
}

// The training modes that no attribute shows.
static bool check_inference(const struct operation *operation, struct error *error)
{
    const value_list *inputs = &operation->inputs, *outputs = &operation->outputs;
    if (is_op(operation, "Dropout") && inputs->count == 3 && inputs->items[2] &&
        is_constantly_true(inputs->items[2]))
        return fail(error, ERROR_UNSUPPORTED, "Dropout with training_mode=1");
    for (int i = 1; i < outputs->count && is_op(operation, "BatchNormalization"); i++)
        if (outputs->items[i])
            return fail(error, ERROR_UNSUPPORTED,
                        "BatchNormalization in training mode, with its statistics");
    return true;
}

static bool survey_operation(struct operation *operation, const struct schema *schema,
                             struct unsupported *unsupported, struct error *error)
{
    bool is_supported = true;
    for (uint32_t i = 0; operation->attributes && i < operation->attributes->via.map.size; i++) {
        if (survey_attribute(schema, &operation->attributes->via.map.ptr[i], error))
            continue;
        if (!unsupported_take_node(unsupported, error, &operation->origin))
            return false;
        is_supported = false;
    }
    if (!is_supported)
        return true;
    if (!check_inference(operation, error))
        return unsupported_take_node(unsupported, error, &operation->origin);
    operation->schema = schema;
    return check_arity(schema, operation, error);
}

static void survey_leaves(const struct document *document, struct unsupported *unsupported)
{
    struct error error;
    list_each (input, &document->inputs)
        if (!check_tensor((*input)->input, true, &error))
            unsupported_take(unsupported, &error, "input", (*input)->name);
    list_each (constant, &document->constants)
        if ((*constant)->is_live && !check_tensor((*constant)->constant, false, &error))
            unsupported_take(unsupported, &error, "constant", (*constant)->name);
}

bool survey_operations(struct document *document, struct unsupported *unsupported,
                       struct error *error)
{
    struct arena *arena = unsupported->by_phrase.arena;
    struct table schemas = {.arena = arena};
    unsupported->document = document;
    unsupported->leaves.arena = arena;
    survey_leaves(document, unsupported);
    list_each (operation, &document->with_nested) {
        const struct origin *origin = &(*operation)->origin;
        const struct schema *schema = find_schema(&schemas, origin->op, document->opset, error);
        if (!schema)
            unsupported_take_node(unsupported, error, origin);
        else if (!survey_operation(*operation, schema, unsupported, error))
            return fail_at(error, *operation);
    }
    error->code = ERROR_NONE;
    survey_narrow_types(document, unsupported);
    return unsupported_report(unsupported, error);
}
