#include "ops/schema.h"

#include "base/util.h"
#include "ops/fields.h"
#include "proto/decode.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Ends `word` at `mark`, and returns what followed it; or NULL.
static char *cut_at(char *word, char mark)
{
    char *at = strchr(word, mark);
    if (!at)
        return NULL;
    *at = '\0';
    return at + 1;
}

static void parse_opsets(char *range, struct parameter *parameter)
{
    const char *until = range ? cut_at(range, '-') : NULL;
    parameter->since = range && *range ? (int)strtol(range, NULL, 10) : 1;
    parameter->until = until ? (int)strtol(until, NULL, 10) : NEWEST_OPSET;
}

static struct parameter parse_parameter(struct arena *arena, char *word)
{
    struct parameter parameter = {.name = word};
    parse_opsets(cut_at(word, '@'), &parameter);
    parameter.fallback = cut_at(word, '=');
    char *type = cut_at(word, ':');
    parameter.is_choice = type && strchr(type, '|');
    parameter.type = type ? type : "";
    if (parameter.is_choice)
        parameter.fallback = arena_string(arena, type, strcspn(type, "|"));
    parameter.is_optional = strchr(word, '?') || parameter.fallback;
    parameter.is_repeated = strchr(word, '*');
    parameter.is_read = strchr(word, '!');
    parameter.is_size = strchr(word, '#');
    parameter.is_unread = strchr(word, '~');
    word[strcspn(word, "?*!#~")] = '\0';
    return parameter;
}

static parameter_list parse_parameters(struct arena *arena, const char *text, int opset)
{
    parameter_list parameters = {0};
    char *rest = text ? arena_string(arena, text, strlen(text)) : NULL;
    for (char *word; rest && *rest && (word = strsep(&rest, " "));) {
        struct parameter parameter = parse_parameter(arena, word);
        if (opset == EVERY_OPSET || (parameter.since <= opset && opset <= parameter.until))
            list_push(arena, &parameters, parameter);
    }
    return parameters;
}

const struct schema *schema_parse(struct arena *arena, const struct onnx_operator *row, int opset)
{
    struct schema schema = {row, opset, parse_parameters(arena, row->inputs, opset),
                            parse_parameters(arena, row->attributes, opset)};
    return arena_copy(arena, &schema, sizeof schema);
}

const struct parameter *find_parameter(const parameter_list *parameters, const char *name)
{
    list_each (parameter, parameters)
        if (strcmp(parameter->name, name) == 0)
            return parameter;
    return NULL;
}

const struct parameter *schema_input(const struct schema *schema, int place)
{
    return &schema->inputs.items[min64(place, schema->inputs.count - 1)];
}

static bool check_inputs(const struct schema *schema, const value_list *inputs, struct error *error)
{
    int most = schema->inputs.count;
    if (inputs->count > most && !(most && schema_input(schema, most)->is_repeated))
        return fail(error, ERROR_INVALID_GRAPH,
                    "it has %d inputs, but takes at most %d at opset %d", inputs->count, most,
                    schema->opset);
    for (int i = 0; i < max64(most, inputs->count); i++)
        if ((i >= inputs->count || !inputs->items[i]) && !schema_input(schema, i)->is_optional)
            return fail(error, ERROR_INVALID_GRAPH, "input %d (%s) is missing", i,
                        schema_input(schema, i)->name);
    return true;
}

bool check_arity(const struct schema *schema, const struct operation *operation,
                 struct error *error)
{
    int more = schema->row->more_outputs;
    if (more != ANY_NUMBER && operation->outputs.count > 1 + more)
        return fail(error, ERROR_INVALID_GRAPH, "it has %d outputs, but gives at most %d",
                    operation->outputs.count, 1 + more);
    list_each (attribute, &schema->attributes)
        if (!attribute->is_optional && !map_get(operation->attributes, attribute->name))
            return fail(error, ERROR_INVALID_GRAPH, "attribute '%s' is missing", attribute->name);
    return check_inputs(schema, &operation->inputs, error);
}

static bool is_int(const msgpack_object *object)
{
    return as_int(object, &(int64_t){0}) || object->type == MSGPACK_OBJECT_BOOLEAN;
}

static bool is_real(const msgpack_object *object)
{
    return as_real(object, &(double){0});
}

static bool is_string(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_STR;
}

static bool is_map(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_MAP;
}

static const struct attribute_type {
    const char *name, *description;
    bool (*accepts)(const msgpack_object *object);
    bool is_list;
} attribute_types[] = {
    {"int", "an integer", is_int, false},
    {"dtype", "one of ONNX's data type numbers", is_int, false},
    {"float", "a number", is_real, false},
    {"string", "a string", is_string, false},
    {"tensor", "a tensor", is_map, false},
    {"graph", "a graph", is_map, false},
    {"ints", "a list of integers", is_int, true},
    {"window", "a list of integers", is_int, true},
    {"floats", "a list of numbers", is_real, true},
    {"strings", "a list of strings", is_string, true},
};

static bool has_type(const msgpack_object *value, const struct attribute_type *type)
{
    if (!type->is_list)
        return type->accepts(value);
    if (value->type != MSGPACK_OBJECT_ARRAY)
        return false;
    for (uint32_t i = 0; i < value->via.array.size; i++)
        if (!type->accepts(&value->via.array.ptr[i]))
            return false;
    return true;
}

static bool check_type(const struct parameter *parameter, const msgpack_object *value,
                       struct error *error)
{
    const struct attribute_type *type = attribute_types;
    while (strcmp(type->name, parameter->type) != 0)
        type++;
    return has_type(value, type) || fail(error, ERROR_INVALID_GRAPH, "attribute '%s' must be %s",
                                         parameter->name, type->description);
}

static bool check_choice(const struct schema *schema, const struct parameter *parameter,
                         const msgpack_object *value, struct error *error)
{
    char given[64];
    int64_t number = value->type == MSGPACK_OBJECT_BOOLEAN && value->via.boolean;
    bool is_numeric = strchr("0123456789", *parameter->type);
    if (is_numeric ? !is_int(value) : !as_string(value, given, sizeof given))
        return fail(error, ERROR_INVALID_GRAPH, "attribute '%s' must be %s, such as %s",
                    parameter->name, is_numeric ? "an integer" : "a name", parameter->fallback);
    if (is_numeric) {
        as_int(value, &number);
        snprintf(given, sizeof given, "%" PRId64, number);
    }
    for (const char *choice = parameter->type; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");
        if (length == strlen(given) && memcmp(choice, given, length) == 0)
            return true;
        choice += length;
    }
    return fail(error, ERROR_UNSUPPORTED, "%s with %s=%s", schema->row->name, parameter->name,
                given);
}

static bool check_onnx_dtype(const struct schema *schema, const struct parameter *parameter,
                             const msgpack_object *value, struct error *error)
{
    int64_t code = -1;
    as_int(value, &code);
    if (dtype_from_onnx(code, &(enum dtype){0}) || (code == 0 && parameter->is_optional))
        return true;
    const char *name = onnx_dtype_name(code);
    return fail(error, ERROR_UNSUPPORTED, "%s with %s=%" PRId64 ", which is %s", schema->row->name,
                parameter->name, code, strcmp(name, "undefined") != 0 ? name : "no known dtype");
}

bool check_attribute(const struct schema *schema, const msgpack_object_kv *attribute,
                     struct error *error)
{
    char name[64];
    const struct parameter *parameter = as_string(&attribute->key, name, sizeof name)
                                            ? find_parameter(&schema->attributes, name)
                                            : NULL;
    const msgpack_object *value = &attribute->val;
    if (!parameter)
        return fail(error, ERROR_UNSUPPORTED, "attribute '%.*s' of %s at opset %d%s",
                    STRING_ARGS(&attribute->key), schema->row->name, schema->opset,
                    as_string(&attribute->key, name, sizeof name) &&
                            find_parameter(&schema->inputs, name)
                        ? ", where it is an input"
                        : "");
    if (parameter->is_choice)
        return check_choice(schema, parameter, value, error);
    if (!check_type(parameter, value, error))
        return false;
    if (strcmp(parameter->type, "window") == 0 && value->via.array.size > 3)
        return fail(error, ERROR_UNSUPPORTED, "%u-D %s", value->via.array.size, schema->row->name);
    return strcmp(parameter->type, "dtype") != 0 ||
           check_onnx_dtype(schema, parameter, value, error);
}

static unsigned allowed_dtypes(const struct schema *schema, const struct parameter *parameter)
{
    static const struct {
        const char *name;
        unsigned dtypes;
    } types[] = {
        {"int", INDICES},  {"int32", 1 << DTYPE_I32}, {"byte", BYTES},     {"uint8", 1 << DTYPE_U8},
        {"float", FLOATS}, {"bool", BOOLS},           {"number", NUMBERS}, {"any", ANY}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, parameter->type) == 0)
            return types[i].dtypes;
    return schema->row->dtypes;
}

bool check_dtypes(const struct schema *schema, const node_list *inputs, enum dtype *own,
                  struct error *error)
{
    int first = -1;
    for (int i = 0; i < inputs->count; i++) {
        const struct parameter *parameter = schema_input(schema, i);
        if (!inputs->items[i])
            continue;
        enum dtype dtype = inputs->items[i]->dtype;
        if (!(allowed_dtypes(schema, parameter) >> dtype & 1))
            return fail(error, ERROR_INVALID_GRAPH, "input %d (%s) cannot be %s", i,
                        parameter->name, dtype_name(dtype));
        if (*parameter->type)
            continue;
        if (first < 0) {
            first = i;
            *own = dtype;
        } else if (dtype != *own) {
            return fail(error, ERROR_INVALID_GRAPH,
                        "inputs %d and %d must have one dtype, not %s and %s", first, i,
                        dtype_name(*own), dtype_name(dtype));
        }
    }
    return true;
}
