#include "ops/survey.h"

#include "base/util.h"
#include "ops/schema.h"

#include <string.h>

// Control flow and results of open size: what usually follows a detector's boxes and scores.
static bool is_postprocessing(const char *name)
{
    static const char *const names[] = {"NonMaxSuppression", "NonZero", "Compress", "Unique",
                                        "RoiAlign",          "If",      "Loop",     "Scan"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return strstr(name, "Sequence") || strstr(name, "NMS");
}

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

static bool survey_operation(struct operation *operation, const struct schema *schema,
                             struct unsupported *unsupported, struct error *error)
{
    bool is_supported = true;
    for (uint32_t i = 0; operation->attributes && i < operation->attributes->via.map.size; i++) {
        if (check_attribute(schema, &operation->attributes->via.map.ptr[i], error))
            continue;
        if (!unsupported_take(unsupported, error, "node", operation->origin.name))
            return false;
        is_supported = false;
    }
    if (is_supported)
        operation->schema = schema;
    return !is_supported || check_arity(schema, operation, error);
}

bool survey_operations(struct document *document, struct unsupported *unsupported,
                       struct error *error)
{
    struct table schemas = {.arena = unsupported->by_phrase.arena};
    list_each (operation, &document->with_nested) {
        const struct origin *origin = &(*operation)->origin;
        const struct schema *schema = find_schema(&schemas, origin->op, document->opset, error);
        if (!schema) {
            unsupported_take(unsupported, error, "node", origin->name);
            unsupported->suggests_cut |= is_postprocessing(origin->op);
        } else if (!survey_operation(*operation, schema, unsupported, error)) {
            return fail_at(error, *operation);
        }
    }
    return true;
}
