#include "ops/unsupported.h"

#include "base/text.h"
#include "ops/cut.h"
#include "proto/advice.h"

#include <string.h>

struct feature {
    const char *phrase, *kind, *name; // of the first place
    int more_places;
};

static struct feature *take(struct unsupported *unsupported, struct error *error, const char *kind,
                            const char *name)
{
    if (error->code != ERROR_UNSUPPORTED)
        return NULL;
    struct arena *arena = unsupported->by_phrase.arena;
    size_t length = strlen(error->message);
    struct feature *feature = table_get(&unsupported->by_phrase, error->message, length);
    if (feature) {
        feature->more_places++;
    } else {
        feature = arena_new(arena, struct feature, 1);
        *feature = (struct feature){arena_string(arena, error->message, length), kind, name, 0};
        table_put(&unsupported->by_phrase, error->message, length, feature);
        list_push(arena, &unsupported->list, feature);
    }
    error->code = ERROR_NONE;
    return feature;
}

bool unsupported_take(struct unsupported *unsupported, struct error *error, const char *kind,
                      const char *name)
{
    struct feature *feature = take(unsupported, error, kind, name);
    if (feature)
        table_put(&unsupported->leaves, name, strlen(name), feature);
    return feature;
}

bool unsupported_take_node(struct unsupported *unsupported, struct error *error,
                           const struct origin *origin)
{
    const struct feature *feature = take(unsupported, error, "node", origin->name);
    if (feature)
        list_push(unsupported->by_phrase.arena, &unsupported->nodes,
                  (struct obstacle){origin, feature->phrase});
    return feature;
}

// A node's result is refused only as an output, which is no fault of those that read it.
static void blame_for_leaves(struct unsupported *unsupported, const struct operation *operation,
                             const value_list *values)
{
    list_each (item, values) {
        const struct value *value = *item;
        const struct feature *feature =
            value && value->depth == 0 && (!value->producer || value->producer == operation)
                ? table_get(&unsupported->leaves, value->name, strlen(value->name))
                : NULL;
        if (feature)
            list_push(unsupported->by_phrase.arena, &unsupported->nodes,
                      (struct obstacle){&operation->origin, feature->phrase});
    }
}

obstacle_list unsupported_obstacles(struct unsupported *unsupported)
{
    if (unsupported->leaves.count)
        list_each (operation, &unsupported->document->operations) {
            blame_for_leaves(unsupported, *operation, &(*operation)->inputs);
            blame_for_leaves(unsupported, *operation, &(*operation)->captures);
            blame_for_leaves(unsupported, *operation, &(*operation)->outputs);
        }
    return unsupported->nodes;
}

static struct text describe(const struct unsupported *unsupported, bool with_places, size_t room)
{
    struct text text = {.arena = unsupported->by_phrase.arena};
    for (int i = 0; i < unsupported->list.count; i++) {
        const struct feature *feature = unsupported->list.items[i];
        if (text.length + strlen(feature->phrase) > room) {
            text_printf(&text, "; and %d more", unsupported->list.count - i);
            break;
        }
        text_printf(&text, "%s%s", i ? "; " : "", feature->phrase);
        if (with_places && feature->more_places)
            text_printf(&text, " (%s '%s' and %d more)", feature->kind, feature->name,
                        feature->more_places);
        else if (with_places)
            text_printf(&text, " (%s '%s')", feature->kind, feature->name);
    }
    return text;
}

static void append_json(struct text *text, const char *string)
{
    text_append(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++)
        if (*at < ' ')
            text_printf(text, "\\u%04x", *at);
        else
            text_printf(text, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    text_append(text, "\"");
}

// Any part of a cut loads too, so it has as many names as fit.
static const char *advise_cut(const struct unsupported *unsupported, size_t room)
{
    struct arena *arena = unsupported->by_phrase.arena;
    struct text names = {.arena = arena};
    value_list cut = find_cut(unsupported);
    list_each (value, &cut) {
        struct text name = {.arena = arena};
        append_json(&name, (*value)->name);
        if (names.length + name.length < room)
            text_printf(&names, "%s%s", names.length ? ", " : "", text_string(&name));
    }
    return names.length
               ? arena_printf(arena, CUT_ADVICE CUT_ON_THE_SOCKET "[%s]", text_string(&names))
               : "";
}

bool unsupported_report(const struct unsupported *unsupported, struct error *error)
{
    enum { ROOM = ERROR_MESSAGE_SIZE - 400, ROOM_FOR_CUT = 500 }; // the rest is for a file's name
    if (!unsupported->list.count)
        return true;
    const char *advice = advise_cut(unsupported, ROOM_FOR_CUT);
    struct text text = describe(unsupported, true, SIZE_MAX);
    if (text.length > ROOM - strlen(advice))
        text = describe(unsupported, false, ROOM - strlen(advice));
    return fail(error, ERROR_UNSUPPORTED, "not supported: %s%s", text_string(&text), advice);
}
