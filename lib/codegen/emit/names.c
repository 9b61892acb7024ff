#include "codegen/emit/names.h"

#include "base/table.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

typedef LIST(const char *) word_list;

// The distinct words that follow a mark, which must itself begin a word.
static word_list words_after(struct arena *arena, const char *whole, const char *mark)
{
    struct table seen = {.arena = arena};
    word_list words = {0};
    for (const char *text = whole; (text = strstr(text, mark));) {
        bool is_inside_word = text > whole && isalnum((unsigned char)text[-1]);
        text += strlen(mark);
        size_t length = strcspn(text, " ()\n");
        if (is_inside_word || table_get(&seen, text, length))
            continue;
        table_put(&seen, text, length, arena);
        list_push(arena, &words, arena_string(arena, text, length));
    }
    return words;
}

const char *with_own_names(struct arena *arena, const char *body, const char *suffix)
{
    struct text text = {.arena = arena};
    word_list names = words_after(arena, body, "OWN(");
    text_printf(&text, "#define OWN(name) name##_%s\n", suffix);
    list_each (name, &names)
        text_printf(&text, "#define %s OWN(%s)\n", *name, *name);
    text_printf(&text, "\n%s\n", body);
    word_list macros = words_after(arena, text_string(&text), "#define ");
    list_each (macro, &macros)
        text_printf(&text, "#undef %s\n", *macro);
    return text_string(&text);
}
