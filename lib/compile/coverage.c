// Tries a grid of sizes, and plans at each point that no plan or refusal so far accounts for.
#include "compile/coverage.h"

#include "base/util.h"
#include "codegen/open_fields.h"
#include "compile/examples.h"
#include "graph/sizes/classes.h"

#include <string.h>

enum { MOST_POINTS = 1 << 22, MOST_PLANS = 64, MOST_ORDINARY_PLANS = 24, MOST_REFUSALS = 256 };

// A dimension's place in the grid.
struct axis {
    const struct symbol *symbol;
    const struct size_range *range; // may be NULL
    LIST(int64_t) values;           // none where it follows from the others
    int at;
};

// Where a plan applies, or the model refuses for one reason.
struct region_of_sizes {
    struct plan conditions;
    bool is_plan;
};

struct search {
    struct arena *kept, memory;
    const struct lower_request *request;
    const struct plan_options *options;
    struct error *error;
    const struct graph *model; // with as much open as it allows
    LIST(struct axis) axes;
    int64_t *point;       // by symbol
    struct shape *shapes; // of the inputs at that point
    LIST(struct region_of_sizes) regions;
    example_list *examples;
    bool has_accepted; // any point of the grid
};

static const msgpack_object *example_of(struct arena *arena, const struct search *search)
{
    msgpack_object *example = example_new(arena, search->model->inputs.count);
    for (int i = 0; i < search->model->inputs.count; i++)
        example_add(arena, example, search->model->inputs.items[i].name, &search->shapes[i]);
    return example;
}

static void keep_region(struct search *search, const struct plan_sizes *sizes, bool is_plan)
{
    struct arena *memory = &search->memory;
    struct plan region = {0};
    list_each (step, &sizes->steps)
        list_push(memory, &region.sizes.steps, *step);
    list_each (condition, &sizes->conditions)
        list_push(memory, &region.sizes.conditions, *condition);
    region.sizes.results = arena_new(memory, int64_t, (size_t)sizes->steps.count);
    list_push(memory, &search->regions, (struct region_of_sizes){region, is_plan});
}

// False where the fault is not in the sizes.
static bool plan_at(struct search *search, const msgpack_object *example)
{
    struct arena scratch = {0};
    struct lower_request request = *search->request;
    request.example = example;
    struct sizes *refused;
    struct plan plan;
    struct graph *graph = lower_or_refuse(&scratch, &request, NULL, &refused, search->error);
    bool is_planned = graph && plan_graph(graph, search->options, &plan);
    if (graph && !is_planned && search->error->code == ERROR_LIMIT_EXCEEDED)
        refused = graph->sizes;
    if (is_planned) {
        keep_region(search, &plan.sizes, true);
        list_push(search->kept, search->examples, example);
    } else if (refused) {
        condition_list list = conditions_on_inputs(&scratch, refused);
        struct plan_sizes conditions =
            compile_sizes(&(struct open_fields){.arena = &scratch}, &list);
        keep_region(search, &conditions, false);
    }
    arena_free(&scratch);
    return is_planned || refused;
}

static const struct region_of_sizes *region_of_point(const struct search *search)
{
    list_each (region, &search->regions)
        if (plan_accepts(&region->conditions, search->shapes))
            return region;
    return NULL;
}

// False for a point that puts a dependent dimension outside its range.
static bool set_point(struct search *search)
{
    list_each (axis, &search->axes)
        if (axis->values.count)
            search->point[axis->symbol->number] = axis->values.items[axis->at];
    list_each (axis, &search->axes) {
        const struct dimension *dimension = &axis->symbol->dimension;
        int64_t value = axis->values.count ? axis->values.items[axis->at]
                                           : size_at(symbol_size(axis->symbol), search->point);
        if (value < 0 || (axis->range && (value < axis->range->least || value > axis->range->most)))
            return false;
        search->shapes[dimension->input].dims[dimension->axis] = value;
    }
    return true;
}

static bool next_point(struct search *search)
{
    list_each (axis, &search->axes) {
        if (++axis->at < axis->values.count)
            return true;
        axis->at = 0;
    }
    return false;
}

static bool cover_grid(struct search *search, bool has_ranges)
{
    do {
        if (!set_point(search))
            continue;
        if (!region_of_point(search)) {
            int plans = search->examples->count;
            if (plans >= (has_ranges ? MOST_PLANS : MOST_ORDINARY_PLANS) ||
                search->regions.count - plans >= MOST_REFUSALS)
                return !has_ranges || fail(search->error, ERROR_LIMIT_EXCEEDED,
                                           "those sizes fall into too many classes: over %d plans, "
                                           "or %d that the model refuses",
                                           MOST_PLANS, MOST_REFUSALS);
            if (!plan_at(search, example_of(search->kept, search)))
                return false;
        }
        const struct region_of_sizes *region = region_of_point(search);
        search->has_accepted |= region && region->is_plan;
    } while (next_point(search));
    return search->has_accepted || !has_ranges ||
           fail_in(search->error, "the model accepts none of those sizes");
}

static bool is_named_by(const struct search *search, const struct symbol *symbol,
                        const struct size_range *range)
{
    const struct dimension *dimension = &symbol->dimension;
    const struct port *input = &search->model->inputs.items[dimension->input];
    const char *name = range->axis < 0 ? input->traits.axis_names[dimension->axis] : input->name;
    return name && strcmp(name, range->name) == 0 &&
           (range->axis < 0 || range->axis == dimension->axis);
}

// A range also holds for the dimension that its own is equal to.
static bool apply_range(struct search *search, const struct size_range *range)
{
    bool is_used = false;
    list_each (named, &search->axes) {
        if (!is_named_by(search, named->symbol, range))
            continue;
        is_used = true;
        list_each (axis, &search->axes)
            if (axis == named ||
                (!axis->range && size_is(axis->symbol->self, symbol_size(named->symbol))))
                axis->range = range;
    }
    return is_used || fail(search->error, ERROR_BAD_REQUEST,
                           "a range is given for '%.200s', which is no open dimension of the model",
                           range->name);
}

static void add_value(struct search *search, struct axis *axis, int64_t value)
{
    list_push(&search->memory, &axis->values, value);
}

// The first is the example, at which a plan is tuned. One token at a time is ordinary for a
// decoder.
static void list_ordinary(struct search *search, struct axis *axis, bool has_cache)
{
    static const struct range ranges[] = {
        [ROLE_BATCH] = {1, 8},     [ROLE_IMAGES] = {1, 8},          [ROLE_LENGTH] = {2, 512},
        [ROLE_SIDE] = {128, 2048}, [ROLE_SAMPLES] = {8000, 512000}, [ROLE_CACHE] = {1, 0},
        [ROLE_CONTEXT] = {1, 0}};
    enum dimension_role role = axis->symbol->dimension.role;
    add_value(search, axis, axis->symbol->example);
    if (!symbol_size(axis->symbol).open)
        return;
    if (role == ROLE_CACHE || (role == ROLE_LENGTH && has_cache))
        add_value(search, axis, role == ROLE_LENGTH);
    for (int64_t value = ranges[role].least; value <= ranges[role].most; value *= 2)
        add_value(search, axis, value);
    // A model may treat sizes otherwise that its strides do not divide.
    if (role == ROLE_LENGTH || role == ROLE_SIDE || role == ROLE_SAMPLES)
        add_value(search, axis, ordinary_size(role) - 1);
}

// Every value where there is room. Otherwise the small ones, and the rest evenly by their ratio.
static void list_range(struct search *search, struct axis *axis, int64_t room)
{
    int64_t least = axis->range->least;
    int64_t most = min64(axis->range->most, max64(least, INT32_MAX)); // no axis is longer
    add_value(search, axis, min64(max64(axis->symbol->example, least), most));
    for (int64_t value = least; value < most;
         value += most - least < room ? 1 : 1 + value * 16 / room)
        add_value(search, axis, value);
    add_value(search, axis, most);
}

// Two that have each been given a range vary apart: one of them may broadcast.
static bool follows_others(const struct search *search, const struct axis *axis)
{
    struct size size = symbol_size(axis->symbol);
    list_each (other, &search->axes)
        if (size_holds(size, other->symbol) &&
            (other == axis || (axis->range && other->range && other->range != axis->range)))
            return false;
    return size.open;
}

static void list_values(struct search *search)
{
    bool has_cache = false;
    int ranged = 0;
    list_each (axis, &search->axes) {
        has_cache |= axis->symbol->dimension.role == ROLE_CACHE;
        ranged += axis->range && !follows_others(search, axis);
    }
    int64_t points = 1;
    list_each (axis, &search->axes) {
        if (follows_others(search, axis))
            continue;
        if (axis->range)
            list_range(search, axis, ranged > 2 ? 64 : ranged == 2 ? 1024 : 1 << 16);
        else
            list_ordinary(search, axis, has_cache);
        if (!axis->range && points * axis->values.count > MOST_POINTS)
            axis->values.count = 1;
        points = min64(points * axis->values.count, INT32_MAX);
    }
}

static void take_model(struct search *search, const struct graph *model)
{
    struct arena *memory = &search->memory;
    search->model = model;
    search->shapes = arena_new(memory, struct shape, (size_t)model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++)
        search->shapes[i] = example_shape(&model->inputs.items[i].node->shape);
    search->point = example_point(model->sizes);
    search->axes.count = 0;
    list_each (symbol, &model->sizes->symbols)
        if ((*symbol)->kind == SYMBOL_DIMENSION)
            list_push(memory, &search->axes, (struct axis){.symbol = *symbol});
}

// State would start its caches empty, and an ordinary batch is 1; either hides a dimension.
static bool find_model(struct search *search)
{
    struct lower_request request = *search->request;
    request.state = NULL;
    const struct graph *model = lower_document(&search->memory, &request, NULL, search->error);
    if (!model || !model->sizes)
        return model;
    take_model(search, model);
    list_each (axis, &search->axes) {
        const struct dimension *dimension = &axis->symbol->dimension;
        if ((dimension->role == ROLE_BATCH || dimension->role == ROLE_IMAGES) &&
            dimension->example == 1)
            search->shapes[dimension->input].dims[dimension->axis] = ordinary_size(ROLE_BATCH);
    }
    request.example = example_of(&search->memory, search);
    const struct graph *wider = lower_document(&search->memory, &request, NULL, &(struct error){0});
    take_model(search, wider ? wider : model);
    return true;
}

static bool search_all(struct search *search, const range_list *ranges)
{
    if (!find_model(search))
        return false;
    list_each (range, ranges)
        if (!apply_range(search, range))
            return false;
    if (!search->model) {
        list_push(search->kept, search->examples, NULL);
        return true;
    }
    list_values(search);
    return plan_at(search, search->request->example) && search->examples->count &&
           cover_grid(search, ranges->count);
}

bool plan_examples(struct arena *arena, const struct lower_request *request,
                   const struct plan_options *options, const range_list *ranges,
                   example_list *examples, struct error *error)
{
    struct search search = {arena, .request = request, .options = options, .error = error,
                            .examples = examples};
    *examples = (example_list){0};
    bool is_covered = search_all(&search, ranges);
    arena_free(&search.memory);
    if (is_covered)
        error->code = ERROR_NONE;
    return is_covered;
}
