#include "client/command/sizes.h"

#include "client/command/terminal.h"

#include <string.h>

static int count_axes_named(struct job *job, const struct job_input *input, const char *name)
{
    int count = 0;
    for (int axis = 0; axis < (int)tree_count(input->declared); axis++) {
        const char *other = job_open_dimension(job, input, axis);
        count += other && strcmp(other, name) == 0;
    }
    return count;
}

// By name, so that other inputs follow, unless an exporter has given it to several axes.
void sizes_add_ranges(struct job *job, const struct job_input *input, const struct shape *least,
                      const struct shape *most)
{
    for (int axis = 0; axis < least->rank; axis++) {
        const char *name = job_open_dimension(job, input, axis);
        bool by_name = name && *name && count_axes_named(job, input, name) == 1;
        if (name)
            list_push(job->arguments->arena, &job->ranges,
                      (struct job_range){by_name ? name : input->name, by_name ? -1 : axis,
                                         least->dims[axis], most->dims[axis]});
    }
}

static bool has_open_dimensions(struct job *job, const struct job_input *input)
{
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (job_open_dimension(job, input, axis))
            return true;
    return false;
}

// Only a load's `shapes` feeds an optional input, or gives one a rank that it does not declare.
static bool must_be_fixed(const struct job_input *input)
{
    return input->has_shape &&
           (input->is_optional || (int)tree_count(input->declared) != input->shape.rank);
}

static bool is_fixed_by_an_input(struct job *job, const char *name)
{
    list_each (input, &job->inputs)
        if (input->is_fixed && count_axes_named(job, input, name))
            return true;
    return false;
}

void sizes_choose_open(struct job *job)
{
    bool stays_open = option_text(job->arguments, OPTION_OPEN);
    job->is_open = stays_open || job->ranges.count;
    list_each (input, &job->inputs)
        job->is_open |= !input->has_shape;
    list_each (input, &job->inputs) {
        bool is_given = input->is_fixed;
        input->is_fixed = !job->is_open || must_be_fixed(input) ||
                          (is_given && !stays_open && has_open_dimensions(job, input));
        if (is_given && !input->is_fixed)
            sizes_add_ranges(job, input, &input->shape, &input->shape);
    }
    list_each (named, &job->dimensions)
        if (job->is_open && named->is_given && !is_fixed_by_an_input(job, named->name))
            list_push(job->arguments->arena, &job->ranges,
                      (struct job_range){named->name, -1, named->size, named->size});
}

static msgpack_object ranges_list(struct job *job)
{
    struct tree *tree = &job->model.tree;
    msgpack_object list = tree_array(tree, (size_t)job->ranges.count);
    list_each (range, &job->ranges) {
        msgpack_object map = tree_map(tree, 4);
        tree_add(&map, range->axis < 0 ? "dimension" : "input", tree_string(range->name));
        if (range->axis >= 0)
            tree_add(&map, "axis", tree_int(range->axis));
        tree_add(&map, "least", tree_int(range->least));
        tree_add(&map, "most", tree_int(range->most));
        tree_push(&list, map);
    }
    return list;
}

bool sizes_have_wide_range(const struct job *job)
{
    list_each (range, &job->ranges)
        if (range->least != range->most)
            return true;
    return false;
}

static bool has_every_size(const struct job *job)
{
    list_each (input, &job->inputs)
        if (!input->has_shape)
            return false;
    return !sizes_have_wide_range(job);
}

static msgpack_object example_map(struct job *job)
{
    struct tree *tree = &job->model.tree;
    msgpack_object example = tree_map(tree, (size_t)job->inputs.count);
    list_each (input, &job->inputs)
        if (!input->is_fixed && !input->is_constant && has_open_dimensions(job, input) &&
            !tree_get(&example, input->name))
            tree_add(&example, input->name,
                     tree_ints(tree, input->shape.dims, (size_t)input->shape.rank));
    return example;
}

void sizes_add_keys(struct job *job, msgpack_object *keys)
{
    if (job->is_open && has_every_size(job))
        tree_set(&job->model.tree, keys, "example", example_map(job));
    else if (job->ranges.count)
        tree_set(&job->model.tree, keys, "ranges", ranges_list(job));
}

const msgpack_object *sizes_list_examples(struct job *job, struct reply *reply, struct error *error)
{
    static const msgpack_object none = {MSGPACK_OBJECT_ARRAY, {.array = {0, NULL}}};
    msgpack_object keys = job_keys(job);
    tree_set(&job->model.tree, &keys, "ranges", ranges_list(job));
    if (!job_send(job, "explain", keys, error))
        return NULL;
    reply_free(reply);
    *reply = job->reply;
    job->reply = (struct reply){0};
    const msgpack_object *examples = map_get(reply->result, "examples");
    return examples ? examples : &none;
}

static bool agrees_with_options(struct job *job, const msgpack_object *example)
{
    list_each (input, &job->inputs) {
        struct shape known, offered;
        if (!tree_to_shape(map_get(example, input->name), &offered) ||
            !job_known_shape(job, input, &known))
            continue;
        for (int axis = 0; axis < known.rank; axis++)
            if (known.dims[axis] >= 0 && known.dims[axis] != offered.dims[axis])
                return false;
    }
    return true;
}

static bool take_example(struct job *job, const msgpack_object *example)
{
    if (!agrees_with_options(job, example))
        return false;
    list_each (input, &job->inputs) {
        if (input->has_shape || !tree_to_shape(map_get(example, input->name), &input->shape))
            continue;
        input->has_shape = true;
        note("the input '%s' is taken to be %s; --shape gives other sizes", input->name,
             shape_text(&input->shape).string);
    }
    return has_every_size(job);
}

bool sizes_settle(struct job *job, struct error *error)
{
    if (!job->is_open || has_every_size(job))
        return true;
    struct reply reply = {0};
    const msgpack_object *examples = sizes_list_examples(job, &reply, error);
    bool is_settled = false;
    for (size_t i = 0; !is_settled && i < tree_count(examples); i++)
        is_settled = take_example(job, tree_at(examples, i));
    reply_free(&reply);
    return is_settled ||
           (examples &&
            fail(error, ERROR_BAD_REQUEST,
                 "%s: no ordinary sizes go with those given; give the rest with --shape",
                 job->path));
}
