#include "client/command/job.h"

#include "client/command/advice.h"
#include "client/command/frames.h"
#include "client/command/terminal.h"
#include "read/edit.h"

#include <string.h>

// A tensor's name may itself hold commas.
static word_list cut_names(struct job *job)
{
    struct arena *arena = job->arguments->arena;
    word_list names = {0};
    list_each (value, &job->arguments->values[OPTION_OUTPUTS]) {
        word_list parts = split_words(arena, *value, model_defines(&job->model, *value) ? "" : ",");
        list_each (part, &parts)
            list_push(arena, &names, *part);
    }
    return names;
}

static bool read_state(struct job *job, struct error *error)
{
    const word_list *words = &job->arguments->values[OPTION_STATE];
    if (words->count)
        job->state = tree_map(&job->model.tree, 0);
    list_each (word, words) {
        const char *sign = strchr(*word, '=');
        if (!sign || sign == *word || !sign[1])
            return fail(error, ERROR_BAD_REQUEST, "--state %s: write it as OUTPUT=INPUT", *word);
        tree_set(&job->model.tree, &job->state,
                 arena_string(job->arguments->arena, *word, (size_t)(sign - *word)),
                 tree_string(sign + 1));
    }
    return true;
}

bool job_read_graph(struct job *job, struct error *error)
{
    struct model *model = &job->model;
    model->note = note;
    model->skips_lists = !job->needs_weights;
    opened_serve(&job->opened, model);
    if (!opened_open(&job->opened, job->path, error) ||
        !model_read(model, &job->opened.file, model_format_of_path(job->path), error))
        return fail_in(error, "%s", job->path);
    if (!read_state(job, error) || !take_frames(job->arguments, model, &job->frames, error))
        return false;
    word_list names = cut_names(job);
    if (!names.count)
        return true;
    job->outputs = tree_strings(&model->tree, names.items, (size_t)names.count);
    return model_cut(model, &job->outputs, error) || fail_in(error, "%s", job->path);
}

void job_free(struct job *job)
{
    list_each (input, &job->inputs)
        array_free(&input->value);
    model_free(&job->model);
    opened_close(&job->opened);
    reply_free(&job->reply);
}

// There is no point in asking for the inputs of a model that cannot run. The daemon looks at shapes
// right after operators and dtypes, so one for no input ends the request there.
static void prefer_unsupported(struct job *job, struct error *error)
{
    struct tree *tree = &job->model.tree;
    struct error refusal;
    list_each (input, &job->inputs)
        input->is_fixed = false;
    msgpack_object keys = tree_map(tree, 1), shapes = tree_map(tree, 1);
    tree_add(&shapes, "", tree_array(tree, 0));
    tree_add(&keys, "shapes", shapes);
    if (!job_send(job, "explain", keys, &refusal) && refusal.code == ERROR_UNSUPPORTED)
        *error = refusal;
}

bool job_do(const struct arguments *arguments, job_work *work, struct error *error)
{
    struct job job = {.arguments = arguments, .path = arguments->operands.items[0]};
    // A private daemon starts up while the files are read. Their faults are reported first.
    struct error unreached;
    job.client = daemon_connect(arguments, &unreached);
    bool ok =
        job_read_graph(&job, error) && job_read_inputs(&job, error) &&
        (job.client ? work(&job, error) : fail(error, unreached.code, "%s", unreached.message));
    if (job.lacks_input && job.client)
        prefer_unsupported(&job, error);
    daemon_leave(job.client);
    job_free(&job);
    return ok;
}

struct job_input *job_input_named(const struct job *job, const char *name)
{
    list_each (input, &job->inputs)
        if (strcmp(input->name, name) == 0)
            return input;
    return NULL;
}

word_list job_output_names(struct job *job)
{
    const msgpack_object *outputs = tree_get(&job->model.document, "outputs");
    word_list names = {0};
    for (size_t i = 0; i < tree_count(outputs); i++)
        list_push(job->arguments->arena, &names,
                  tree_to_string(&job->model.tree, tree_at(outputs, i)));
    return names;
}

msgpack_object job_keys(struct job *job)
{
    const char *precision = option_text(job->arguments, OPTION_PRECISION);
    msgpack_object keys = tree_map(&job->model.tree, 4);
    tree_add(&keys, "label", label_of(job->path));
    tree_add(&keys, "precision", tree_string(precision ? precision : "f32"));
    tree_add(&keys, "fuse", tree_bool(!option_text(job->arguments, OPTION_NO_FUSE)));
    tree_add(&keys, "cache_only", tree_bool(option_text(job->arguments, OPTION_CACHE_ONLY)));
    const char *target = option_text(job->arguments, OPTION_TARGET);
    if (target)
        tree_set(&job->model.tree, &keys, "target", tree_string(target));
    return keys;
}

static msgpack_object shapes_map(struct job *job)
{
    struct tree *tree = &job->model.tree;
    msgpack_object shapes = tree_map(tree, (size_t)job->inputs.count);
    list_each (input, &job->inputs)
        if (input->is_fixed && !input->is_constant && !tree_get(&shapes, input->name))
            tree_add(&shapes, input->name,
                     tree_ints(tree, input->shape.dims, (size_t)input->shape.rank));
    return shapes;
}

// True if the refusal has been mended, so that the request is worth sending again.
static bool bind_needed(struct job *job, msgpack_object *keys, struct error *error)
{
    const msgpack_object *names = map_get(job->reply.error, "inputs");
    if (error->code != ERROR_NEEDS_CONSTANT)
        return false;
    for (size_t i = 0; i < tree_count(names); i++) {
        const char *name = tree_to_string(&job->model.tree, tree_at(names, i));
        struct job_input *input = job_input_named(job, name);
        if (!input || !input->file)
            return fail(error, error->code, "%s; give its value with -i %s=FILE.npy",
                        error->message, name);
        if (input->is_constant)
            return false;
        input->is_constant = true;
        tree_remove(tree_get(keys, "example"), name);
    }
    return tree_count(names) > 0;
}

static bool send_request(struct job *job, const char *method, const msgpack_object *keys,
                         struct error *error)
{
    struct tree *tree = &job->model.tree;
    struct model_request request = {
        .fd = job->opened.file.fd,
        .path = job->path,
        .keys = tree_copy_map(tree, keys, 4),
        .values = arena_new(job->arguments->arena, struct input_value, (size_t)job->inputs.count)};
    msgpack_object shapes = shapes_map(job);
    if (shapes.via.map.size)
        tree_add(&request.keys, "shapes", shapes);
    if (job->state.type == MSGPACK_OBJECT_MAP)
        tree_add(&request.keys, "state", job->state);
    if (job->frames.type == MSGPACK_OBJECT_MAP)
        tree_add(&request.keys, "frames", job->frames);
    if (tree_count(&job->outputs))
        tree_add(&request.keys, "outputs", job->outputs);
    list_each (input, &job->inputs)
        if (input->is_constant)
            request.values[request.value_count++] = (struct input_value){
                input->name, input->value.shape, input->value.bytes, array_size(&input->value)};
    job->request = request;
    return tree_check(tree, error) &&
           send_model(&job->client->link, method, &job->request, &job->reply, error);
}

bool job_send(struct job *job, const char *method, msgpack_object keys, struct error *error)
{
    while (!send_request(job, method, &keys, error)) {
        if (bind_needed(job, &keys, error))
            continue;
        advise_in_options(job->arguments->arena, error);
        // The reader's messages start with the file's name.
        bool is_named = strncmp(error->message, job->path, strlen(job->path)) == 0 &&
                        error->message[strlen(job->path)] == ':';
        return !is_named && error->code != ERROR_DEVICE_LOST && fail_in(error, "%s", job->path);
    }
    return true;
}
