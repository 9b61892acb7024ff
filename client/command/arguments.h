// The command line, checked against the catalog.
#pragma once

#include "base/arena.h"
#include "base/shape.h"
#include "client/command/catalog.h"

typedef LIST(const char *) word_list;

struct arguments {
    struct arena *arena;
    const struct command_entry *command;
    word_list operands;
    word_list values[OPTION_COUNT]; // "" for a switch
};

// Adds to what the arguments hold already.
bool arguments_parse(struct arguments *arguments, const word_list *words, struct error *error);
bool arguments_check_operands(const struct arguments *arguments, struct error *error);

// The last value, or NULL.
const char *option_text(const struct arguments *arguments, enum option_id option);
// Leaves the value alone where the option is absent.
bool option_number(const struct arguments *arguments, enum option_id option, double least,
                   double most, double *value, struct error *error);
// A decimal number or a quotient, as in 1/255, and nothing more.
bool parse_number(const char *text, double *value);
// As in 1x3x224x224.
bool parse_dimensions(const char *text, struct shape *shape);
// The same where any may be a range, as in 1x3x32..640x32..640.
bool parse_ranges(const char *text, struct shape *least, struct shape *most);

// The parts between any of the separators; none is empty.
word_list split_words(struct arena *arena, const char *text, const char *separators);
// "; did you mean 'x'?" for a near choice, or else `otherwise`.
const char *suggestion(struct arena *arena, const char *word, const word_list *choices,
                       const char *otherwise);
// "a, b, c", cut short if it is long.
const char *join_words(struct arena *arena, const word_list *words);
// The word's place, or -1.
int word_index(const word_list *words, const char *word);
