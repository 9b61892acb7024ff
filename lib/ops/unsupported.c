#include "ops/unsupported.h"

#include "base/text.h"

#include <string.h>

struct feature {
    const char *phrase, *kind, *name; // of the first place
    int more_places;
};

bool unsupported_take(struct unsupported *unsupported, struct error *error, const char *kind,
                      const char *name)
{
    if (error->code != ERROR_UNSUPPORTED)
        return false;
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
    return true;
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

bool unsupported_report(const struct unsupported *unsupported, struct error *error)
{
    enum { ROOM = ERROR_MESSAGE_SIZE - 400 };
    if (!unsupported->list.count)
        return true;
    struct text text = describe(unsupported, true, SIZE_MAX);
    if (text.length > ROOM)
        text = describe(unsupported, false, ROOM);
    return fail(error, ERROR_UNSUPPORTED, "not supported: %s%s", text_string(&text),
                unsupported->suggests_cut
                    ? ". To run the model up to there, such as a detector up to its "
                      "boxes and scores, name those tensors with --outputs"
                    : "");
}
