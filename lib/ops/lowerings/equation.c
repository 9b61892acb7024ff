#include "ops/lowerings/equation.h"

#include <string.h>

enum { FIRST_LETTER = MAX_RANK, NO_ELLIPSIS = -1 };

// A term as it is written.
struct subscripts {
    struct labels letters;
    int ellipsis; // how many letters come before it
};

uint64_t label_set(const struct labels *labels)
{
    uint64_t set = 0;
    for (int axis = 0; axis < labels->count; axis++)
        set |= 1ULL << labels->of[axis];
    return set;
}

static int label_of(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return FIRST_LETTER + letter - 'A';
    return letter >= 'a' && letter <= 'z' ? FIRST_LETTER + 26 + letter - 'a' : -1;
}

// A NUL within the text becomes another character that no equation has.
static const char *without_spaces(struct arena *arena, const msgpack_object_str *text)
{
    char *copy = arena_new(arena, char, (size_t)text->size + 1), *end = copy;
    for (uint32_t i = 0; i < text->size; i++)
        if (text->ptr[i] != ' ')
            *end++ = (char)(text->ptr[i] ? text->ptr[i] : '?');
    return copy;
}

static bool skip(const char **at, const char *sign)
{
    bool is_there = strncmp(*at, sign, strlen(sign)) == 0;
    *at += is_there ? strlen(sign) : 0;
    return is_there;
}

// Stops at whatever cannot be part of the term, a letter too many included.
static struct subscripts read_term(const char **at)
{
    struct subscripts term = {.ellipsis = NO_ELLIPSIS};
    for (;;) {
        if (label_of(**at) >= 0 && term.letters.count < MAX_RANK)
            term.letters.of[term.letters.count++] = label_of(*(*at)++);
        else if (term.ellipsis == NO_ELLIPSIS && skip(at, "..."))
            term.ellipsis = term.letters.count;
        else
            return term;
    }
}

// The term with its ellipsis spelled out as `hidden` axes.
static struct labels spelled_out(const struct subscripts *term, int hidden)
{
    struct labels labels = {0};
    for (int i = 0; i <= term->letters.count; i++) {
        for (int left = i == term->ellipsis ? hidden : 0; left > 0; left--)
            labels.of[labels.count++] = FIRST_LETTER - left;
        if (i < term->letters.count)
            labels.of[labels.count++] = term->letters.of[i];
    }
    return labels;
}

static bool malformed(struct call *call)
{
    return refuse(call->graph,
                  "'equation' must be %d terms of letters, each with at most one "
                  "ellipsis, and then may have '->' and one more",
                  call->inputs.count);
}

// Counts how often each label is used.
static bool read_inputs(struct call *call, const char **at, struct labels *inputs, int *uses)
{
    for (int i = 0; i < call->inputs.count; i++) {
        if (i > 0 && !skip(at, ","))
            return malformed(call);
        struct subscripts term = read_term(at);
        const struct node *x = call->inputs.items[i];
        int hidden = x->shape.rank - term.letters.count;
        if (hidden < 0 || (hidden > 0 && term.ellipsis == NO_ELLIPSIS))
            return refuse(call->graph, "'equation' names %d axes of input %d, which has shape %s",
                          term.letters.count, i, SHAPE_OF(x));
        inputs[i] = spelled_out(&term, hidden);
        for (int axis = 0; axis < inputs[i].count; axis++)
            uses[inputs[i].of[axis]]++;
    }
    return true;
}

// The ellipsis, and then the letters that are used once.
static struct subscripts implied_output(const int *uses)
{
    struct subscripts term = {0};
    for (int label = FIRST_LETTER; label < LABEL_COUNT && term.letters.count < MAX_RANK; label++)
        if (uses[label] == 1)
            term.letters.of[term.letters.count++] = label;
    return term;
}

static bool check_output(struct call *call, const struct labels *output, const int *uses)
{
    bool is_valid = __builtin_popcountll(label_set(output)) == output->count;
    for (int axis = 0; axis < output->count; axis++)
        is_valid &= uses[output->of[axis]] > 0;
    return is_valid ||
           refuse(call->graph, "the output of 'equation' must have distinct letters of its inputs");
}

bool read_equation(struct call *call, struct equation *equation)
{
    struct arena *arena = call->graph->arena;
    const char *at = without_spaces(arena, &call_attribute(call, "equation")->via.str);
    int uses[LABEL_COUNT] = {0}, hidden = 0;
    equation->inputs = arena_new(arena, struct labels, (size_t)call->inputs.count);
    if (!read_inputs(call, &at, equation->inputs, uses))
        return false;
    struct subscripts output = skip(&at, "->") ? read_term(&at) : implied_output(uses);
    if (*at)
        return malformed(call);
    for (int label = 0; output.ellipsis != NO_ELLIPSIS && label < FIRST_LETTER; label++)
        hidden += uses[label] > 0;
    if (output.letters.count + hidden > MAX_DOCUMENT_RANK)
        return unsupported(call, "rank %d, where the most is %d", output.letters.count + hidden,
                           MAX_DOCUMENT_RANK);
    equation->output = spelled_out(&output, hidden);
    return check_output(call, &equation->output, uses);
}
