// Names problems and their schedules, and asks the families which schedules are legal.
#include "codegen/families.h"

#include "base/text.h"
#include "codegen/planner.h"
#include "graph/query.h"
#include "graph/recurrence.h"

#include <inttypes.h>
#include <string.h>

static void append_pair(struct text *text, const char *name, const int64_t *pair)
{
    text_printf(text, " %s=%" PRId64 "x%" PRId64, name, pair[0], pair[1]);
}

static void append_window(struct text *text, const struct window *window)
{
    append_pair(text, "size", window->size);
    append_pair(text, "stride", window->stride);
    append_pair(text, "dilation", window->dilation);
    text_printf(text, " before=%s after=%s",
                typical_text(&EXTENTS(window->pad_before[0], window->pad_before[1])).string,
                typical_text(&EXTENTS(window->pad_after[0], window->pad_after[1])).string);
}

static void append_encoding(struct text *text, struct encoding encoding)
{
    if (encoding.kind == ENCODING_WORDS || encoding.kind == ENCODING_WHOLE)
        text_append(text, encoding.kind == ENCODING_WORDS ? " words" : " whole");
    if (encoding.bits)
        text_printf(text, " bits=%d block=%d", encoding.bits, encoding.block);
}

// Tuning is stored under this text, so it must not change between releases.
static void append_root(struct text *text, const struct node *root, bool half)
{
    static const char *const pools[] = {" max", " average", " average_padded"};
    text_printf(text, "%s %s", primitive_name(root->primitive),
                half ? "half" : dtype_name(root->inputs[0]->dtype));
    int operands = root->primitive == PRIM_ATTENTION ? 3 : root->input_count;
    for (int i = 0; i < operands; i++)
        text_printf(text, " %s%s", root->inputs[i]->is_constant ? "const:" : "",
                    typical_text(&root->inputs[i]->shape).string);
    text_printf(text, " to %s", typical_text(&root->shape).string);
    append_encoding(text, root->encoding);
    if (root->primitive == PRIM_CONV) {
        append_window(text, &root->conv.window);
        text_printf(text, " groups=%" PRId64, root->conv.groups);
        if (root->conv.method != METHOD_ANY)
            text_printf(text, " %s", conv_method_name(root->conv.method));
    } else if (root->primitive == PRIM_POOL) {
        append_window(text, &root->pool.window);
        text_append(text, pools[root->pool.kind]);
    } else if (root->primitive == PRIM_RECURRENCE) {
        text_printf(text, " %s", cell_name(root->cell));
    }
}

const char *problem_key(struct arena *arena, const struct problem *problem)
{
    struct text text = {.arena = arena};
    if (problem->inner) {
        append_root(&text, problem->inner, problem->half);
        text_append(&text, " then ");
    }
    append_root(&text, problem->root, problem->half);
    if (problem->half_sums)
        text_append(&text, " fast");
    return text_string(&text);
}

static struct size root_flops(const struct node *root)
{
    const struct extents *first = &root->inputs[0]->shape;
    int64_t terms = has_words(root) ? (int64_t)dtype_size(root->inputs[0]->dtype) : 1;
    struct size twice = size_mul(node_count(root), 2 * terms);
    switch (root->primitive) {
    case PRIM_CONV:
        return size_mul(twice, size_div(node_count(root->inputs[1]), root->shape.dims[3]));
    case PRIM_MATMUL:
        return size_mul(twice, first->dims[2]);
    case PRIM_ATTENTION:
        return size_mul(size_mul(node_count(root->inputs[3]), 2),
                        size_add(first->dims[2], root->shape.dims[2]));
    case PRIM_RECURRENCE:
        return size_mul(size_mul(extents_count(first), 2),
                        root->inputs[RECURRENCE_WEIGHTS]->shape.dims[1]);
    case PRIM_POOL:
        return size_mul(node_count(root), root->pool.window.size[0] * root->pool.window.size[1]);
    default:
        return extents_count(first);
    }
}

struct size problem_flops(const struct problem *problem)
{
    return size_add(root_flops(problem->root),
                    problem->inner ? root_flops(problem->inner) : SIZE(0));
}

const char *schedule_text(struct arena *arena, const struct schedule *schedule)
{
    const struct family *family = schedule->family;
    struct text text = {.arena = arena};
    text_append(&text, family->name);
    for (int i = 0; i < MAX_SCHEDULE_PARAMETERS && family->parameters[i]; i++)
        text_printf(&text, " %s=%d", family->parameters[i], schedule->values[i]);
    return text_string(&text);
}

static bool pick_from(const struct family *family, const struct problem *problem,
                      struct schedule *schedule, bool *preferred)
{
    const struct node *root = problem->root;
    if (root->primitive == PRIM_CONV && root->conv.method != METHOD_ANY &&
        root->conv.method != family->method)
        return false;
    // Winograd's transforms in floats would widen quantised weights, and round whole numbers.
    bool is_winograd = family->method == METHOD_WINOGRAD;
    if (has_words(root) ? !family->takes_words
                        : is_winograd && root->encoding.kind != ENCODING_NONE &&
                              root->conv.method == METHOD_ANY)
        return false;
    if (problem->sizes && family != &plain_family && is_winograd != (problem->winograd_tile != 0))
        return false;
    *schedule = (struct schedule){.family = family};
    *preferred = false;
    return family->pick(problem, schedule, preferred);
}

bool default_schedule(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    bool found = false;
    *preferred = false;
    for (const struct family *const *family = families; *family && !*preferred; family++) {
        struct schedule picked;
        bool is_preferred;
        if (!pick_from(*family, problem, &picked, &is_preferred) || (found && !is_preferred))
            continue;
        *schedule = picked;
        *preferred = is_preferred;
        found = true;
    }
    return found || pick_from(&plain_family, problem, schedule, preferred);
}

static void add_new(struct arena *arena, schedule_list *schedules, const struct schedule *schedule)
{
    list_each (other, schedules)
        if (other->family == schedule->family &&
            memcmp(other->values, schedule->values, sizeof other->values) == 0)
            return;
    list_push(arena, schedules, *schedule);
}

// Its rule's choice first. Empty where the family does not apply.
static schedule_list schedules_of(struct arena *arena, const struct family *family,
                                  const struct problem *problem)
{
    schedule_list own = {0};
    struct schedule picked;
    if (!pick_from(family, problem, &picked, &(bool){0}))
        return own;
    list_push(arena, &own, picked);
    if (family->list)
        family->list(problem, arena, &own);
    return own;
}

// The families take turns, so that a short search meets each one's likeliest schedules.
static schedule_list legal_schedules(struct arena *arena, const struct problem *problem)
{
    schedule_list all = {0};
    LIST(schedule_list) lists = {0};
    struct schedule usual;
    if (default_schedule(problem, &usual, &(bool){0}))
        list_push(arena, &all, usual);
    int longest = 0;
    for (const struct family *const *family = families; *family; family++) {
        schedule_list own = schedules_of(arena, *family, problem);
        list_push(arena, &lists, own);
        longest = own.count > longest ? own.count : longest;
    }
    for (int turn = 0; turn < longest; turn++)
        list_each (own, &lists)
            if (turn < own->count)
                add_new(arena, &all, &own->items[turn]);
    return all;
}

// Parameters are mostly the sides of tiles, and switches for what a driver may lack.
static double bulk_of(const struct schedule *schedule)
{
    double bulk = 1;
    for (int i = 0; i < MAX_SCHEDULE_PARAMETERS; i++)
        bulk *= 1 + schedule->values[i];
    return bulk;
}

// The largest that is half the size of the first, and then the smallest.
static void add_smaller(struct arena *arena, schedule_list *lesser, const schedule_list *own)
{
    const struct schedule *smallest = own->items, *halved = NULL;
    list_each (schedule, own) {
        if (bulk_of(schedule) < bulk_of(smallest))
            smallest = schedule;
        if (2 * bulk_of(schedule) <= bulk_of(own->items) &&
            (!halved || bulk_of(schedule) > bulk_of(halved)))
            halved = schedule;
    }
    add_new(arena, lesser, halved ? halved : smallest);
    add_new(arena, lesser, smallest);
}

schedule_list lesser_schedules(struct arena *arena, const struct problem *problem)
{
    schedule_list lesser = {0};
    struct schedule usual, other;
    if (!default_schedule(problem, &usual, &(bool){0}))
        return lesser;
    schedule_list own = schedules_of(arena, usual.family, problem);
    add_smaller(arena, &lesser, &own);
    for (const struct family *const *family = families; *family; family++)
        if (*family != usual.family && pick_from(*family, problem, &other, &(bool){0}))
            add_new(arena, &lesser, &other);
    // For any other root it stands for the default.
    if (problem->root->primitive < PRIM_ATTENTION &&
        pick_from(&plain_family, problem, &other, &(bool){0}))
        add_new(arena, &lesser, &other);
    return lesser;
}

schedule_names problem_schedules(struct arena *arena, const struct problem *problem)
{
    schedule_list schedules = legal_schedules(arena, problem);
    schedule_names names = {0};
    list_each (schedule, &schedules)
        list_push(arena, &names, schedule_text(arena, schedule));
    return names;
}

static const struct family *family_named_by(const char *text)
{
    size_t length = strcspn(text, " ");
    const struct family *const *family = families;
    while (*family && (strncmp((*family)->name, text, length) != 0 || (*family)->name[length]))
        family++;
    return *family;
}

bool schedule_from_text(const struct problem *problem, const char *text, struct schedule *schedule)
{
    const struct family *family = family_named_by(text);
    if (!family)
        return false;
    struct arena scratch = {0};
    schedule_list schedules = schedules_of(&scratch, family, problem);
    bool found = false;
    for (int i = 0; i < schedules.count && !found; i++) {
        found = strcmp(schedule_text(&scratch, &schedules.items[i]), text) == 0;
        if (found)
            *schedule = schedules.items[i];
    }
    arena_free(&scratch);
    return found;
}

int winograd_tile_of(const struct schedule *schedule)
{
    const struct family *family = schedule->family;
    for (int i = 0; family->method == METHOD_WINOGRAD && i < MAX_SCHEDULE_PARAMETERS; i++)
        if (strcmp(family->parameters[i], "tile") == 0)
            return schedule->values[i];
    return 0;
}
