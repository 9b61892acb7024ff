#include "daemon/helper/explain.h"

#include "base/text.h"
#include "codegen/explain/explain.h"
#include "daemon/request.h"
#include "executable/executable.h"

#include <string.h>

struct explanation {
    struct arena *arena;
    enum explain_format format;
    LIST(const char *) texts;
    example_list examples; // empty for a fixed model
};

static bool read_range(struct arena *arena, const msgpack_object *map, struct size_range *range,
                       struct error *error)
{
    static const char *const by_name[] = {"dimension", "least", "most", NULL};
    static const char *const by_axis[] = {"input", "axis", "least", "most", NULL};
    const msgpack_object *input = map_get(map, "input");
    const msgpack_object *name = input ? input : map_get(map, "dimension");
    int64_t axis = map_int(map, "axis", -1);
    if (!name || name->type != MSGPACK_OBJECT_STR ||
        (input && (axis < 0 || axis >= MAX_DOCUMENT_RANK)))
        return fail(error, ERROR_BAD_REQUEST,
                    "it must name a \"dimension\", or an \"input\" and its \"axis\"");
    *range = (struct size_range){arena_string(arena, name->via.str.ptr, name->via.str.size),
                                 (int)axis, map_int(map, "least", -1), map_int(map, "most", -1)};
    return refuse_other_keys(map, input ? by_axis : by_name, error) &&
           ((range->least >= 0 && range->least <= range->most) ||
            fail(error, ERROR_BAD_REQUEST, "\"least\" and \"most\" must be sizes, in that order"));
}

static bool read_ranges(struct arena *arena, const msgpack_object *given, range_list *ranges,
                        struct error *error)
{
    if (given && given->type != MSGPACK_OBJECT_ARRAY)
        return fail(error, ERROR_BAD_REQUEST, "\"ranges\" must be a list");
    for (uint32_t i = 0; given && i < given->via.array.size; i++) {
        struct size_range range = {0};
        if (!read_range(arena, &given->via.array.ptr[i], &range, error))
            return fail_in(error, "ranges[%u]", i);
        list_push(arena, ranges, range);
    }
    return true;
}

static void add_plan(void *context, const struct plan *plan, const msgpack_object *example)
{
    struct explanation *explanation = context;
    const char *text = plan_explain(plan, explanation->format);
    list_push(explanation->arena, &explanation->texts,
              arena_string(explanation->arena, text, strlen(text)));
    if (plan_is_open(plan))
        list_push(explanation->arena, &explanation->examples, example);
}

static const char *join_plans(const struct explanation *explanation)
{
    struct text text = {.arena = explanation->arena};
    bool is_json = explanation->format == EXPLAIN_JSON;
    int count = explanation->texts.count;
    text_append(&text, is_json ? "[" : "");
    for (int i = 0; i < count; i++) {
        if (is_json)
            text_append(&text, i ? "," : "");
        else
            text_printf(&text, "%s%sPlan %d of %d\n\n", i ? "\n" : "",
                        explanation->format == EXPLAIN_TEXT ? "" : "// ", i + 1, count);
        text_append(&text, explanation->texts.items[i]);
    }
    text_append(&text, is_json ? "]" : "");
    return text_string(&text);
}

bool explain_plans(struct arena *arena, const struct compile_request *request,
                   const msgpack_object *ranges, enum explain_format format,
                   struct compile_result *result, struct message *reply, struct error *error)
{
    struct explanation explanation = {arena, format, .texts = {0}};
    range_list list = {0};
    if (ranges && request->lower.example)
        return fail(error, ERROR_BAD_REQUEST, "give \"example\" or \"ranges\", not both");
    if (!read_ranges(arena, ranges, &list, error) ||
        !compile_plans(arena, request, &list, &(struct plan_visitor){add_plan, &explanation},
                       result, error))
        return false;
    if (!explanation.texts.count)
        return fail(error, ERROR_INVALID_GRAPH, "the graph takes no sizes in these ranges");
    bool is_list = explanation.examples.count && !request->lower.example;
    put_string(reply, "text", is_list ? join_plans(&explanation) : explanation.texts.items[0]);
    if (!explanation.examples.count)
        return true;
    open_array(reply, "examples");
    list_each (example, &explanation.examples)
        put_object(reply, NULL, *example);
    close_nested(reply);
    return true;
}
