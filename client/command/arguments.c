#include "client/command/arguments.h"

#include "base/text.h"
#include "base/util.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

word_list split_words(struct arena *arena, const char *text, const char *separators)
{
    word_list words = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        list_push(arena, &words, arena_string(arena, text, length));
        text += length;
    }
    return words;
}

const char *join_words(struct arena *arena, const word_list *words)
{
    enum { SHOWN = 12 };
    struct text text = {.arena = arena};
    for (int i = 0; i < words->count && i <= SHOWN; i++)
        text_printf(&text, "%s%s", i ? ", " : "", i < SHOWN ? words->items[i] : "...");
    return words->count ? text_string(&text) : "none";
}

int word_index(const word_list *words, const char *word)
{
    for (int i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return i;
    return -1;
}

enum { LONGEST_WORD = 64 };

// Insertions, deletions, changes and swaps of neighbours, whatever the case.
static int edit_distance(const char *a, const char *b)
{
    int costs[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    int rows = (int)strnlen(a, LONGEST_WORD), columns = (int)strnlen(b, LONGEST_WORD);
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            int64_t cost = i + j;
            if (i && j)
                cost = min64(min64(costs[i - 1][j], costs[i][j - 1]) + 1,
                             costs[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) !=
                                                    tolower((unsigned char)b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost = min64(cost, costs[i - 2][j - 2] + 1);
            costs[i][j] = (int)cost;
        }
    return costs[rows][columns];
}

const char *suggestion(struct arena *arena, const char *word, const word_list *choices,
                       const char *otherwise)
{
    const char *best = NULL;
    size_t length = strlen(word);
    int least = length < 2 ? 1 : length < 6 ? 2 : 3;
    list_each (choice, choices) {
        bool is_prefix = length >= 4 && strncmp(word, *choice, min64(length, strlen(*choice))) == 0;
        int distance = (int)min64(edit_distance(word, *choice), is_prefix ? 1 : LONGEST_WORD);
        if (distance < least)
            best = *choice, least = distance;
    }
    return best ? arena_printf(arena, "; did you mean '%s'?", best) : otherwise;
}

static const char *see_help(const struct arguments *arguments)
{
    return arena_printf(arguments->arena, "; see `opfuse %s --help`", arguments->command->name);
}

// Returns the option that a word starts, or -1, and sets `value` to any that is joined to it.
static int find_option(const struct arguments *arguments, const char *word, const char **value,
                       struct error *error)
{
    struct arena *arena = arguments->arena;
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    const char *name = arena_string(arena, word, length);
    *value = word[length] ? word + length + is_long : NULL;
    word_list known = {0};
    for (int option = 0; option < OPTION_COUNT; option++) {
        const struct option_entry *entry = &option_entries[option];
        if (!command_takes(arguments->command, option))
            continue;
        if (is_long ? strcmp(name + 2, entry->name) == 0 : word[1] == entry->letter)
            return option;
        list_push(arena, &known, arena_printf(arena, "--%s", entry->name));
    }
    name = is_long ? name : word;
    fail(error, ERROR_BAD_REQUEST, "%s has no option %s%s", arguments->command->name, name,
         suggestion(arena, name, &known, see_help(arguments)));
    return -1;
}

static bool check_choice(struct arena *arena, const char *what, const char *word,
                         const char *choices, struct error *error)
{
    word_list words = split_words(arena, choices, "|");
    return word_index(&words, word) >= 0 ||
           fail(error, ERROR_BAD_REQUEST, "%s takes one of %s, not '%s'%s", what,
                join_words(arena, &words), word, suggestion(arena, word, &words, ""));
}

// Takes the option at `at`, and moves past its value.
static bool take_option(struct arguments *arguments, const word_list *words, int *at,
                        struct error *error)
{
    const char *value;
    int option = find_option(arguments, words->items[*at], &value, error);
    if (option < 0)
        return false;
    const struct option_entry *entry = &option_entries[option];
    const char *name = arena_printf(arguments->arena, "--%s", entry->name);
    if (entry->value && !value && *at + 1 < words->count)
        value = words->items[++*at];
    if (!entry->value && value)
        return fail(error, ERROR_BAD_REQUEST, "%s takes no value", name);
    if (entry->value && !(value && *value))
        return fail(error, ERROR_BAD_REQUEST, "%s needs a value: %s", name, entry->value);
    list_push(arguments->arena, &arguments->values[option], value ? value : "");
    return !value || !strchr(entry->value, '|') ||
           check_choice(arguments->arena, name, value, entry->value, error);
}

bool arguments_parse(struct arguments *arguments, const word_list *words, struct error *error)
{
    bool options_ended = false;
    for (int at = 0; at < words->count; at++) {
        const char *word = words->items[at];
        if (options_ended || word[0] != '-' || !word[1])
            list_push(arguments->arena, &arguments->operands, word);
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else if (!take_option(arguments, words, &at, error))
            return false;
    }
    return true;
}

bool arguments_check_operands(const struct arguments *arguments, struct error *error)
{
    const struct command_entry *command = arguments->command;
    const word_list *operands = &arguments->operands;
    if (operands->count < command->least)
        return fail(error, ERROR_BAD_REQUEST, "%s needs %s%s", command->name, command->operands,
                    see_help(arguments));
    if (operands->count > command->most)
        return fail(error, ERROR_BAD_REQUEST, "'%s' is one word too many%s",
                    operands->items[command->most],
                    command_takes(command, OPTION_INPUT) ? "; put -i before each input file"
                                                         : see_help(arguments));
    return !command->words ||
           check_choice(arguments->arena, command->name, operands->items[0], command->words, error);
}

const char *option_text(const struct arguments *arguments, enum option_id option)
{
    const word_list *values = &arguments->values[option];
    return values->count ? values->items[values->count - 1] : NULL;
}

bool parse_number(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    if (end != text && *end == '/')
        *value /= strtod(end + 1, &end);
    return end != text && !*end && isfinite(*value);
}

bool parse_ranges(const char *text, struct shape *least, struct shape *most)
{
    *least = *most = (struct shape){0};
    if (strcmp(text, "scalar") == 0)
        return true;
    for (char *end; most->rank < MAX_DOCUMENT_RANK && isdigit((unsigned char)*text);
         text = end + 1) {
        int64_t first = least->dims[least->rank++] = strtoll(text, &end, 10);
        bool is_range = strncmp(end, "..", 2) == 0 && isdigit((unsigned char)end[2]);
        int64_t last = most->dims[most->rank++] = is_range ? strtoll(end + 2, &end, 10) : first;
        if (last < first || !*end || !strchr("xX,", *end))
            return first <= last && !*end && shape_count(most) >= 0;
    }
    return false;
}

bool parse_dimensions(const char *text, struct shape *shape)
{
    return !strstr(text, "..") && parse_ranges(text, shape, &(struct shape){0});
}

bool option_number(const struct arguments *arguments, enum option_id option, double least,
                   double most, double *value, struct error *error)
{
    const char *text = option_text(arguments, option);
    return !text || (parse_number(text, value) && *value >= least && *value <= most) ||
           fail(error, ERROR_BAD_REQUEST, "--%s takes a number from %.10g to %.10g, not '%s'",
                option_entries[option].name, least, most, text);
}
