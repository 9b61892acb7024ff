// opfuse verify
#include "base/util.h"
#include "client/command/commands.h"
#include "client/command/compare.h"
#include "client/command/loaded.h"
#include "client/command/terminal.h"
#include "client/command/topology.h"
#include "proto/subgraph.h"

#include <math.h>
#include <string.h>

#define QUANTISED_TOLERANCE 3e-2
#define NOISE_MARGIN 1.5

struct check {
    struct job *job;
    struct arena *arena;
    double tolerance; // negative until the first load settles it
    struct topology nodes;
};

// One tensor under comparison.
struct finding {
    const char *name;
    const char *file; // of its right value; NULL for the plain run's
    double error;
};

typedef LIST(struct finding) findings;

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
static bool compare(struct check *check, findings *all, struct error *error)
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

static bool is_wrong(const struct check *check, double error)
{
    return !(error <= check->tolerance);
}

// The largest error among the node's outputs, against the plain run.
static bool probe(struct check *check, const struct node *node, double *worst, struct error *error)
{
    findings all = {0};
    list_each (output, &node->outputs)
        list_push(check->arena, &all, (struct finding){.name = *output});
    *worst = 0;
    // Some inner tensors cannot be outputs, as a float64 one on some devices. Such a node passes.
    if (!compare(check, &all, error))
        return error->code == ERROR_UNSUPPORTED;
    list_each (finding, &all)
        *worst = fmax(*worst, finding->error);
    return true;
}

// The middle one of the culprit's ancestors that may yet be to blame, or NULL.
static struct node *next_suspect(struct check *check, struct node *culprit, int *count)
{
    LIST(struct node *) suspects = {0};
    stamp_ancestry(&check->nodes, culprit);
    list_each (entry, &check->nodes.order) {
        struct node *node = *entry;
        if (node->stamp == check->nodes.stamp && node != culprit && node->varies && !node->cleared)
            list_push(check->arena, &suspects, node);
    }
    *count = suspects.count;
    return suspects.count ? suspects.items[suspects.count / 2] : NULL;
}

// Bisects, by cutting the graph at a suspect. One that is right clears its ancestors too.
static bool find_culprit(struct check *check, struct node **culprit, double *worst,
                         struct error *error)
{
    int count;
    for (struct node *suspect; (suspect = next_suspect(check, *culprit, &count));) {
        double found;
        progress_start("looking for the first wrong node, among %d", count + 1);
        if (!probe(check, suspect, &found, error))
            return false;
        if (is_wrong(check, found)) {
            *culprit = suspect;
            *worst = found;
            continue;
        }
        stamp_ancestry(&check->nodes, suspect);
        list_each (node, &check->nodes.order)
            (*node)->cleared |= (*node)->stamp == check->nodes.stamp;
    }
    return true;
}

static const char *describe(const struct check *check, const struct node *node)
{
    const char *text =
        *node->name ? arena_printf(check->arena, "%s '%s'", node->op, node->name) : node->op;
    return printable(check->arena, arena_printf(check->arena, "%s, which makes '%s'", text,
                                                node->outputs.items[0]));
}

// The earliest of the wrong tensors, or NULL.
static const struct finding *first_wrong(const struct check *check, const findings *all)
{
    list_each (node, &check->nodes.order)
        list_each (finding, all)
            if (is_wrong(check, finding->error) && maker_of(&check->nodes, finding->name) == *node)
                return finding;
    list_each (finding, all)
        if (is_wrong(check, finding->error))
            return finding;
    return NULL;
}

static bool blame(struct check *check, const struct finding *wrong, struct error *error)
{
    struct node *node = maker_of(&check->nodes, wrong->name);
    double worst = wrong->error;
    if (!node)
        return fail(error, ERROR_INTERNAL, "'%s' is wrong, though no node makes it", wrong->name);
    progress_start("comparing '%s' with a plain run", wrong->name);
    if (wrong->file && !probe(check, node, &worst, error))
        return false;
    bool plain_agrees = !is_wrong(check, worst);
    if (!plain_agrees && !find_culprit(check, &node, &worst, error))
        return false;
    progress_stop();
    printf("first wrong node: %s (error %.3g)\n", describe(check, node),
           plain_agrees ? wrong->error : worst);
    if (plain_agrees)
        return fail(error, ERROR_INTERNAL,
                    "'%s' differs from %s, but agrees with a plain run; check the input files, "
                    "then give earlier tensors with --expect NAME=FILE",
                    wrong->name, wrong->file);
    return fail(error, ERROR_INTERNAL,
                "the results are wrong on this device; `opfuse explain --outputs '%s'` shows the "
                "kernel, and --no-fuse or --precision f32 may avoid it",
                node->outputs.items[0]);
}

// The tensors that --expect gives, or else the outputs.
static bool list_findings(struct check *check, findings *all, struct error *error)
{
    const struct arguments *arguments = check->job->arguments;
    word_list names = job_output_names(check->job);
    int outputs = names.count;
    bool by_files = option_text(arguments, OPTION_EXPECT);
    list_each (node, &check->nodes.order)
        list_each (output, &(*node)->outputs)
            if (by_files)
                list_push(check->arena, &names, *output);
    const char **files = assign_files(arguments, OPTION_EXPECT, &names, outputs, error);
    for (int i = 0; files && i < names.count; i++)
        if (files[i] || (!by_files && word_index(&names, names.items[i]) == i))
            list_push(check->arena, all, (struct finding){names.items[i], files[i], 0});
    list_each (input, &check->job->inputs)
        if (files && by_files && !input->file)
            return fail(error, ERROR_BAD_REQUEST,
                        "--expect needs the inputs that gave those values; add -i %s=FILE",
                        input->name);
    return files;
}

static bool verify(struct job *job, struct error *error)
{
    struct arena *arena = job->arguments->arena;
    struct check check = {.job = job, .arena = arena, .tolerance = -1};
    findings all = {0};
    topology_read(&check.nodes, job);
    progress_start("verifying %s", job->path);
    if (!option_number(job->arguments, OPTION_TOLERANCE, 0, 1, &check.tolerance, error) ||
        !list_findings(&check, &all, error) || !compare(&check, &all, error))
        return false;
    progress_stop();
    list_each (finding, &all) {
        bool wrong = is_wrong(&check, finding->error);
        printf("%s%-5s%s  %s: error %.3g against %s, with %g allowed\n",
               style(stdout, wrong ? STYLE_BAD : STYLE_GOOD), wrong ? "WRONG" : "ok",
               style(stdout, STYLE_PLAIN), printable(arena, finding->name), finding->error,
               finding->file ? printable(arena, finding->file) : "a plain run", check.tolerance);
    }
    fflush(stdout);
    const struct finding *wrong = first_wrong(&check, &all);
    return !wrong || blame(&check, wrong, error);
}

bool command_verify(const struct arguments *arguments, struct error *error)
{
    return job_do(arguments, verify, error);
}
