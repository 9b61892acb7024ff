// opfuse verify: says which tensors are wrong, and finds the first node at fault.
#include "client/command/check.h"
#include "client/command/commands.h"
#include "client/command/tensor_files.h"
#include "client/command/terminal.h"

#include <math.h>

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
    if (!check_tensors(check, &all, error))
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
        !list_findings(&check, &all, error) || !check_tensors(&check, &all, error))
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
