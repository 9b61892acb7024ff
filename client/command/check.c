#include "client/command/check.h"

#include "base/util.h"
#include "client/command/compare.h"
#include "client/command/loaded.h"
#include "client/command/tensor_files.h"
#include "proto/subgraph.h"

#include <math.h>
#include <string.h>

#define QUANTISED_TOLERANCE 3e-2
#define NOISE_MARGIN 1.5

static bool compare_with_file(struct finding *finding, const struct array *result,
                              struct error *error)
{
    struct array expected;
    if (!read_tensor_file(finding->file, &expected, error))
        return false;
    bool fits = shape_equal(&expected.shape, &result->shape);
    finding->error = relative_error(result, &expected);
    array_free(&expected);
    return fits || fail(error, ERROR_BAD_REQUEST, "%s: its shape is %s, but '%s' is %s",
                        finding->file, shape_text(&expected.shape).string, finding->name,
                        shape_text(&result->shape).string);
}

static msgpack_object plain_keys(struct job *job, const char *precision)
{
    msgpack_object keys = job_keys(job);
    tree_set(&job->model.tree, &keys, "precision", tree_string(precision));
    tree_set(&job->model.tree, &keys, "fuse", tree_bool(false));
    tree_set(&job->model.tree, &keys, "plain", tree_bool(true));
    return keys;
}

static bool has_halves(const struct check *check, const struct loaded *loaded)
{
    const char *precision = option_text(check->job->arguments, OPTION_PRECISION);
    const opfuse_graph_info *info = opfuse_info(loaded->graph);
    bool found = precision && strcmp(precision, "f32") != 0;
    for (size_t i = 0; i < info->input_count + info->output_count; i++)
        found |= loaded->graph->ports[i].dtype == OPFUSE_FLOAT16;
    return found;
}

// Whether some node, perhaps of a subgraph, rounds activations to codes.
static bool quantises(const msgpack_object *nodes, int depth)
{
    static const char *const marks[] = {"QuantizeLinear", "QLinear", "QGemm", "DynamicQuantize"};
    for (size_t i = 0; depth <= MAX_SUBGRAPH_DEPTH && i < tree_count(nodes); i++) {
        const msgpack_object *node = tree_at(nodes, i), *attributes = map_get(node, "attrs");
        char op[64] = "";
        as_string(map_get(node, "op"), op, sizeof op);
        for (size_t mark = 0; mark < COUNT_OF(marks); mark++)
            if (strstr(op, marks[mark]))
                return true;
        bool has_map = attributes && attributes->type == MSGPACK_OBJECT_MAP;
        for (uint32_t at = 0; has_map && at < attributes->via.map.size; at++)
            if (quantises(map_get(&attributes->via.map.ptr[at].val, "nodes"), depth + 1))
                return true;
    }
    return false;
}

// One code that rounds the other way at a tie moves more in the next layer, until the two runs are
// as far apart as quantising's own noise. A plain run in half, which moves many, shows how far that
// is. It is asked for only where the usual bound fails.
static bool allow_for_ties(struct check *check, const findings *all, const struct loaded *plain,
                           struct error *error)
{
    bool passes = true;
    check->tolerance = QUANTISED_TOLERANCE;
    list_each (finding, all)
        passes &= finding->error <= check->tolerance;
    if (passes || !plain->graph)
        return true;
    struct loaded moved = {0};
    bool ok = loaded_open(&moved, check->job, plain_keys(check->job, "f16"), error) &&
              loaded_run(&moved, error);
    for (size_t i = 0; ok && i < (size_t)all->count; i++) {
        struct array result = loaded_output(&moved, i), reference = loaded_output(plain, i);
        double noise = relative_error(&result, &reference);
        if (noise < 1)
            check->tolerance = fmax(check->tolerance, NOISE_MARGIN * noise);
    }
    loaded_close(&moved);
    return ok;
}

static bool settle_tolerance(struct check *check, const findings *all, const struct loaded *tried,
                             const struct loaded *plain, struct error *error)
{
    if (quantises(tree_get(&check->job->model.document, "nodes"), 0))
        return allow_for_ties(check, all, plain, error);
    check->tolerance = has_halves(check, tried) ? F16_TOLERANCE : F32_TOLERANCE;
    return true;
}

// The graph's outputs are the findings' tensors, in order. Either all have files, or none.
static bool run_and_compare(struct check *check, findings *all, struct error *error)
{
    struct job *job = check->job;
    struct loaded tried = {0}, plain = {0};
    bool by_files = all->count && all->items[0].file;
    bool ok = loaded_open(&tried, job, job_keys(job), error) && loaded_run(&tried, error) &&
              (by_files || (loaded_open(&plain, job, plain_keys(job, "f32"), error) &&
                            loaded_run(&plain, error)));
    for (int i = 0; ok && i < all->count; i++) {
        struct array result = loaded_output(&tried, (size_t)i);
        if (by_files) {
            ok = compare_with_file(&all->items[i], &result, error);
        } else {
            struct array reference = loaded_output(&plain, (size_t)i);
            all->items[i].error = relative_error(&result, &reference);
        }
    }
    ok = ok && (check->tolerance >= 0 || settle_tolerance(check, all, &tried, &plain, error));
    loaded_close(&tried);
    loaded_close(&plain);
    return ok;
}

// Each cut starts from the whole graph, whose needed inputs are then bound again.
bool check_tensors(struct check *check, findings *all, struct error *error)
{
    word_list names = {0};
    list_each (finding, all)
        list_push(check->arena, &names, finding->name);
    check->job->outputs = tree_strings(&check->job->model.tree, names.items, (size_t)names.count);
    bool ok = run_and_compare(check, all, error);
    list_each (input, &check->job->inputs)
        input->is_constant = false;
    return ok;
}
