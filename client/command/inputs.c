// Settles the shape and the value of each input, from the graph, --shape and the input files.
// A malformed declaration is left for the daemon to refuse.
#include "base/text.h"
#include "client/command/image.h"
#include "client/command/job.h"
#include "client/command/sizes.h"
#include "client/command/tensor_files.h"
#include "client/command/terminal.h"

#include <inttypes.h>
#include <string.h>

static void list_inputs(struct job *job, bool are_optional, word_list *names)
{
    struct tree *tree = &job->model.tree;
    const msgpack_object *inputs =
        tree_get(&job->model.document, are_optional ? "optional_inputs" : "inputs");
    for (size_t i = 0; i < tree_count(inputs); i++) {
        const msgpack_object *map = tree_at(inputs, i);
        struct job_input input = {tree_text(tree, map, "name"), .declared = map_get(map, "shape"),
                                  .is_optional = are_optional};
        input.has_dtype = dtype_from_name(tree_text(tree, map, "dtype"), &input.dtype);
        if (are_optional && !input.has_dtype)
            continue;
        list_push(job->arguments->arena, &job->inputs, input);
        list_push(job->arguments->arena, names, input.name);
    }
}

static void drop_unfed_inputs(struct job *job)
{
    int kept = 0;
    list_each (input, &job->inputs)
        if (!input->is_optional || input->file || input->has_shape)
            job->inputs.items[kept++] = *input;
    job->inputs.count = kept;
}

static struct named_dimension *find_dimension(const struct job *job, const char *name)
{
    list_each (dimension, &job->dimensions)
        if (strcmp(dimension->name, name) == 0)
            return dimension;
    return NULL;
}

// "" for a dimension that has no name.
static const char *dimension_name(struct job *job, const struct job_input *input, int axis)
{
    return tree_to_string(&job->model.tree, tree_at(input->declared, (size_t)axis));
}

const char *job_open_dimension(struct job *job, const struct job_input *input, int axis)
{
    const msgpack_object *dimension = tree_at(input->declared, (size_t)axis);
    return tree_to_int(dimension, -1) < 0 ? dimension_name(job, input, axis) : NULL;
}

// False where the input's rank is unknown. Its other unknown sizes are -1.
static bool named_shape(struct job *job, const struct job_input *input, bool only_given,
                        struct shape *shape)
{
    *shape = input->shape;
    if (input->has_shape || !tree_to_shape(input->declared, shape))
        return input->has_shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        const struct named_dimension *named = find_dimension(job, dimension_name(job, input, axis));
        if (named && (named->is_given || !only_given))
            shape->dims[axis] = named->size;
    }
    return true;
}

// What the graph and --shape demand of the input.
static bool required_shape(struct job *job, const struct job_input *input, struct shape *shape)
{
    return named_shape(job, input, true, shape);
}

// The same, with the sizes that other inputs suggest through its dimensions' names.
bool job_known_shape(struct job *job, const struct job_input *input, struct shape *shape)
{
    return named_shape(job, input, false, shape);
}

// As in "batch x 3 x 224 x 224"; or, with `filler` for each open dimension, "1x3x224x224".
static const char *pattern_text(struct job *job, const struct job_input *input,
                                const struct shape *shape, const char *filler)
{
    struct text text = {.arena = job->arguments->arena};
    const char *separator = filler || shape_count(shape) >= 0 ? "x" : " x ";
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *name = filler ? filler : dimension_name(job, input, axis);
        text_append(&text, axis ? separator : "");
        if (shape->dims[axis] >= 0)
            text_printf(&text, "%" PRId64, shape->dims[axis]);
        else
            text_append(&text, *name ? name : "any");
    }
    return shape->rank ? text_string(&text) : "a scalar";
}

static bool fits(const struct shape *pattern, const struct shape *shape)
{
    for (int axis = 0; axis < pattern->rank; axis++)
        if (pattern->dims[axis] >= 0 && pattern->dims[axis] != shape->dims[axis])
            return false;
    return pattern->rank == shape->rank;
}

static const char *likely_cause(const struct shape *pattern, const struct shape *shape)
{
    struct shape batched = {shape->rank + 1, {1}};
    memcpy(batched.dims + 1, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
    if (fits(pattern, &batched))
        return "; it lacks the batch axis, which array[None] adds";
    const int64_t *dims = shape->rank == 3 ? batched.dims : shape->dims;
    if (shape->rank != 3 && shape->rank != 4)
        return "";
    if (fits(pattern, &SHAPE(dims[0], dims[3], dims[1], dims[2])))
        return shape->rank == 3 ? "; it looks like HWC for NCHW: use array.transpose(2, 0, 1)[None]"
                                : "; it looks like NHWC for NCHW: use array.transpose(0, 3, 1, 2)";
    if (fits(pattern, &SHAPE(dims[0], dims[2], dims[3], dims[1])))
        return shape->rank == 3 ? "; it looks like CHW for NHWC: use array.transpose(1, 2, 0)[None]"
                                : "; it looks like NCHW for NHWC: use array.transpose(0, 2, 3, 1)";
    return "";
}

static void note_dimension(struct job *job, const char *name, int64_t size)
{
    struct named_dimension *named = find_dimension(job, name);
    if (!named)
        list_push(job->arguments->arena, &job->dimensions,
                  (struct named_dimension){name, size, false});
    else if (named->size != size)
        named->size = -1;
}

// An input that is declared as a scalar takes any shape.
static bool set_shape(struct job *job, struct job_input *input, const struct shape *shape,
                      struct error *error)
{
    struct shape pattern;
    if (required_shape(job, input, &pattern) && (pattern.rank || input->has_shape) &&
        !fits(&pattern, shape))
        return fail(error, ERROR_BAD_REQUEST, "its shape is %s, but the input '%s' takes %s%s",
                    shape_text(shape).string, input->name, pattern_text(job, input, &pattern, NULL),
                    likely_cause(&pattern, shape));
    input->shape = *shape;
    input->has_shape = true;
    for (int axis = 0; axis < shape->rank; axis++)
        if (*dimension_name(job, input, axis))
            note_dimension(job, dimension_name(job, input, axis), shape->dims[axis]);
    return true;
}

static word_list dimension_names(struct job *job)
{
    word_list names = {0};
    list_each (input, &job->inputs)
        for (int axis = 0; axis < (int)tree_count(input->declared); axis++) {
            const char *name = dimension_name(job, input, axis);
            if (*name && word_index(&names, name) < 0)
                list_push(job->arguments->arena, &names, name);
        }
    return names;
}

static bool set_dimension(struct job *job, const char *name, int64_t size, struct error *error)
{
    const struct named_dimension *named = find_dimension(job, name);
    if (named && named->size != size)
        return fail(error, ERROR_BAD_REQUEST, "an earlier --shape gives '%s' another size", name);
    note_dimension(job, name, size);
    find_dimension(job, name)->is_given = true;
    return true;
}

static bool set_ranges(struct job *job, const struct job_input *input, const struct shape *least,
                       const struct shape *most, struct error *error)
{
    struct shape pattern;
    if (tree_to_shape(input->declared, &pattern) &&
        !(fits(&pattern, least) && fits(&pattern, most)))
        return fail(error, ERROR_BAD_REQUEST, "the input '%s' takes %s", input->name,
                    pattern_text(job, input, &pattern, NULL));
    sizes_add_ranges(job, input, least, most);
    return true;
}

static bool takes_ranges(const struct job *job)
{
    const struct command_entry *command = job->arguments->command;
    return command == &command_entries[COMMAND_PRECOMPILE] ||
           command == &command_entries[COMMAND_EXPLAIN];
}

// With one input, its name may be left out.
static bool apply_shape(struct job *job, const char *word, const word_list *inputs,
                        struct error *error)
{
    struct arena *arena = job->arguments->arena;
    const char *sign = strrchr(word, '=');
    struct shape shape, most;
    if (!parse_ranges(sign ? sign + 1 : word, &shape, &most) || (!sign && inputs->count != 1))
        return fail(error, ERROR_BAD_REQUEST, "write it as NAME=1x3x224x224%s",
                    takes_ranges(job) ? ", or with a range as NAME=1..512" : "");
    bool is_range = strstr(sign ? sign : word, "..");
    if (is_range && !takes_ranges(job))
        return fail(error, ERROR_BAD_REQUEST, "only precompile and explain take a range");
    const char *name = sign ? arena_string(arena, word, (size_t)(sign - word)) : inputs->items[0];
    struct job_input *input = job_input_named(job, name);
    if (input)
        return is_range ? set_ranges(job, input, &shape, &most, error)
                        : set_shape(job, input, &shape, error);
    word_list names = dimension_names(job);
    if (word_index(&names, name) >= 0) {
        if (shape.rank != 1)
            return fail(error, ERROR_BAD_REQUEST, "a dimension takes one number");
        if (is_range)
            list_push(arena, &job->ranges,
                      (struct job_range){name, -1, shape.dims[0], most.dims[0]});
        return is_range || set_dimension(job, name, shape.dims[0], error);
    }
    list_each (other, inputs)
        list_push(arena, &names, *other);
    const char *all = arena_printf(arena, "; there are: %s", join_words(arena, &names));
    return fail(error, ERROR_BAD_REQUEST, "no input or dimension is named '%s'%s", name,
                suggestion(arena, name, &names, all));
}

static bool read_image(struct job *job, struct job_input *input, struct error *error)
{
    struct shape pattern;
    job->lacks_input = !job_known_shape(job, input, &pattern);
    if (job->lacks_input)
        return fail(error, ERROR_BAD_REQUEST, "the input '%s' has no shape; give it with --shape",
                    input->name);
    return image_to_tensor(job->arguments, input->file, input->dtype, &pattern, &input->value,
                           error);
}

static bool read_value(struct job *job, struct job_input *input, struct error *error)
{
    struct array *value = &input->value;
    bool is_image = is_image_path(input->file);
    if (!is_image && !read_tensor_file(input->file, value, error))
        return false;
    if ((is_image && !read_image(job, input, error)) ||
        !set_shape(job, input, &value->shape, error))
        return fail_in(error, "%s", input->file);
    enum dtype found = value->dtype;
    if (!array_convert(value, input->dtype, error))
        return fail_in(error, "%s, for the input '%s'", input->file, input->name);
    if (found != input->dtype)
        note("%s: converted %s to %s, which the input '%s' takes", input->file, dtype_name(found),
             dtype_name(input->dtype), input->name);
    return true;
}

static bool complete_shape(struct job *job, struct job_input *input, struct error *error)
{
    struct shape shape;
    bool is_known = job_known_shape(job, input, &shape);
    for (int axis = 0; is_known && axis < shape.rank; axis++)
        is_known = shape.dims[axis] >= 0;
    return !is_known || set_shape(job, input, &shape, error);
}

static bool require_file(struct job *job, const struct job_input *input, struct error *error)
{
    struct shape shape;
    if (input->file || job->arguments->command != &command_entries[COMMAND_RUN] ||
        !job_known_shape(job, input, &shape))
        return true;
    job->lacks_input = true;
    return fail(error, ERROR_BAD_REQUEST, "the input '%s' (%s, %s) has no file; add -i %s=FILE",
                input->name, dtype_name(input->dtype), pattern_text(job, input, &shape, NULL),
                input->name);
}

bool job_read_inputs(struct job *job, struct error *error)
{
    word_list names = {0};
    list_inputs(job, false, &names);
    word_list required = names;
    list_inputs(job, true, &names);
    list_each (word, &job->arguments->values[OPTION_SHAPE])
        if (!apply_shape(job, *word, &required, error))
            return fail_in(error, "--shape %s", *word);
    const char **files = assign_files(job->arguments, OPTION_INPUT, &names, required.count, error);
    list_each (input, &job->inputs)
        input->file = files ? files[input - job->inputs.items] : NULL;
    drop_unfed_inputs(job);
    list_each (input, &job->inputs)
        if (!input->has_dtype)
            return true;
    if (!files)
        return false;
    list_each (input, &job->inputs)
        if (input->file && !read_value(job, input, error))
            return false;
    list_each (input, &job->inputs) {
        input->is_fixed = input->has_shape;
        if (!require_file(job, input, error) || !complete_shape(job, input, error))
            return false;
    }
    sizes_choose_open(job);
    return true;
}
