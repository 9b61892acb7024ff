#include "codegen/planner.h"

#include "base/text.h"
#include "base/util.h"
#include "codegen/emit/source.h"
#include "codegen/families.h"
#include "codegen/planning.h"
#include "passes/halves.h"
#include "passes/long_rows.h"
#include "passes/siblings.h"
#include "passes/simplify.h"
#include "passes/tables.h"

#include <string.h>

struct launcher {
    struct planning *planning;
    struct plan *plan;
    struct arena *arena;
    struct table programs, problems; // their numbers, by name and by key
};

// The number under which the text was first seen; `next` where it is new.
static int number_of(struct table *table, const char *text, int next)
{
    const int *known = table_get(table, text, strlen(text));
    if (known)
        return *known;
    table_put(table, text, strlen(text), arena_copy(table->arena, &next, sizeof next));
    return next;
}

static int add_program(struct launcher *launcher, struct arena *scratch,
                       const struct written_kernel *written)
{
    struct plan *plan = launcher->plan;
    int number = number_of(&launcher->programs, written->digest.hex, plan->programs.count);
    if (number == plan->programs.count)
        list_push(launcher->arena, &plan->programs,
                  (struct plan_program){
                      arena_printf(launcher->arena, "%s", written->name),
                      arena_printf(launcher->arena, "%s", kernel_source(scratch, written)),
                      written->group_size});
    return number;
}

static int add_problem(struct launcher *launcher, const struct stage *stage)
{
    struct plan *plan = launcher->plan;
    const char *key = problem_key(launcher->arena, stage->problem);
    int number = number_of(&launcher->problems, key, plan->problems.count);
    if (number == plan->problems.count)
        list_push(launcher->arena, &plan->problems,
                  (struct plan_problem){key, schedule_text(launcher->arena, stage->schedule),
                                        stage->problem});
    return number;
}

static const char *label_of(struct launcher *launcher, const struct kernel *kernel)
{
    origin_list origins = kernel_operators(launcher->arena, launcher->planning->fusion, kernel);
    struct text text = {.arena = launcher->arena};
    list_each (origin, &origins)
        text_printf(&text, "%s%s", text.length ? ", " : "", origin_name(*origin));
    return origins.count ? text_string(&text) : "copy";
}

static int64_t flops_of(const struct kernel *kernel)
{
    if (!kernel->root)
        return (int64_t)kernel->size.work + (kernel->reduced ? shape_count(&kernel->space) : 0);
    return kernel->root->stage->is_partial ? 0 : problem_flops(kernel->root->stage->problem);
}

static int64_t bytes_of(const struct planning *planning, const struct kernel *kernel,
                        const argument_list *arguments)
{
    int64_t bytes = 0;
    list_each (argument, arguments) {
        const struct tensor *tensor = argument->tensor;
        double elements = 0;
        list_each (read, &kernel->reads)
            elements += read->node == tensor->node ? read->evaluations : 0;
        list_each (member, &kernel->members)
            if (argument->is_written && tensor_of(planning, member->node) == tensor)
                elements += (double)node_count(member->node);
        bytes += min64((int64_t)elements, tensor->count) * (int64_t)dtype_size(tensor->dtype);
    }
    return bytes;
}

static bool add_launch(struct launcher *launcher, const struct kernel *kernel,
                       argument_list *arguments)
{
    struct arena scratch = {0};
    struct written_kernel written;
    bool done = write_kernel(&scratch, launcher->planning, kernel, &written);
    if (done) {
        *arguments = written.arguments;
        struct plan_launch launch = {
            .program = add_program(launcher, &scratch, &written),
            .groups = written.groups,
            .label = label_of(launcher, kernel),
            .problem = kernel->root ? add_problem(launcher, kernel->root->stage) : -1,
            .flops = flops_of(kernel),
            .bytes = bytes_of(launcher->planning, kernel, arguments),
        };
        for (int i = 0; i < kernel->launch; i++)
            list_push(launcher->arena, &launch.needs, i);
        list_push(launcher->arena, &launcher->plan->launches, launch);
        launcher->plan->kernels += !kernel_is_auxiliary(kernel);
    }
    arena_free(&scratch);
    return done;
}

static bool add_launches(struct planning *planning, struct plan *plan)
{
    struct arena *arena = planning->graph->arena;
    struct launcher launcher = {planning, plan, arena, {.arena = arena}, {.arena = arena}};
    const kernel_list *kernels = &planning->fusion->kernels;
    planning->arguments = arena_new(arena, argument_list, (size_t)kernels->count);
    for (int i = 0; i < kernels->count; i++)
        if (!add_launch(&launcher, kernels->items[i], &planning->arguments[i]))
            return false;
    place_tensors(planning, plan);
    return true;
}

static struct plan_port port_of(const struct port *port)
{
    const struct node *node = port->node;
    const struct port_traits *traits = &port->traits;
    struct plan_port result = {port->name,
                               node->dtype,
                               node->shape,
                               node_count(node) * (int64_t)dtype_size(node->dtype),
                               traits->open_axes,
                               .is_state = traits->is_state,
                               .partner = traits->partner,
                               .append_axis = traits->append_axis};
    memcpy(result.axis_names, traits->axis_names, sizeof result.axis_names);
    for (int axis = 0; traits->is_state && axis <= traits->append_axis; axis++)
        result.shape.dims[axis] = node->shape.dims[axis < traits->append_axis ? axis + 1 : 0];
    return result;
}

static void add_conditions(struct arena *arena, struct plan *plan)
{
    struct plan_sizes *sizes = &plan->sizes;
    for (int i = 0; i < plan->inputs.count; i++)
        for (int axis = 0; axis < MAX_RANK; axis++) {
            if (!(plan->inputs.items[i].open_axes >> axis & 1))
                continue;
            int at = sizes->steps.count;
            list_push(arena, &sizes->steps, (struct size_step){SIZE_EXTENT, i, axis});
            list_push(arena, &sizes->steps,
                      (struct size_step){SIZE_NUMBER, -plan->inputs.items[i].shape.dims[axis], 0});
            list_push(arena, &sizes->steps, (struct size_step){SIZE_SUM, at, at + 1});
            list_push(arena, &sizes->conditions, (struct plan_condition){at + 2, IS_ZERO});
        }
    sizes->results = arena_new(arena, int64_t, (size_t)sizes->steps.count);
    list_each (output, &plan->outputs)
        output->open_axes = sizes->steps.count ? (1U << output->shape.rank) - 1 : 0;
}

// The host computes constants in any dtype. Messages name the first value that the device cannot.
static bool check_doubles(const struct graph *graph, const struct target *target)
{
    if (target->has_fp64)
        return true;
    const char *name = NULL;
    list_each (output, &graph->outputs)
        if (output->node->dtype == DTYPE_F64)
            name = arena_printf(graph->arena, "output '%.200s'", output->name);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const struct node *node = graph->nodes.items[id];
        if (node->dtype != DTYPE_F64 || node->is_constant || !node->users)
            continue;
        name = node->primitive == PRIM_INPUT
                   ? arena_printf(graph->arena, "input '%.200s'",
                                  graph->inputs.items[node->input_index].name)
                   : arena_printf(graph->arena, "node '%.200s'", origin_name(node->origin));
    }
    return !name || fail(graph->error, ERROR_UNSUPPORTED,
                         "not supported: float64, which %s does not have (%s)", target->name, name);
}

// On a CPU a launch costs too little for joined products to pay.
static bool rewrite(struct graph *graph, const struct plan_options *options)
{
    round_halves_before_steps(graph);
    bool done = options->unfused ||
                (simplify_graph(graph) &&
                 (options->target->kind == TARGET_CPU || merge_sibling_products(graph)));
    if (done && options->half)
        mark_powers(graph);
    return done;
}

bool plan_graph(struct graph *graph, const struct plan_options *options, struct plan *plan)
{
    struct planning *planning = arena_new(graph->arena, struct planning, 1);
    *planning = (struct planning){.graph = graph, .target = *options->target, .options = *options};
    planning->options.target = &planning->target;
    *plan = (struct plan){.planning = planning};
    list_each (input, &graph->inputs)
        list_push(graph->arena, &plan->inputs, port_of(input));
    list_each (output, &graph->outputs)
        list_push(graph->arena, &plan->outputs, port_of(output));

    add_conditions(graph->arena, plan);
    if (!check_doubles(graph, options->target) || !rewrite(graph, options) ||
        !schedule_roots(planning) || !split_long_rows(graph, options->target))
        return false;
    tie_tables(graph);
    plan->apart = planning->apart;
    planning->fusion = fuse_graph(graph, &planning->target, options->unfused);
    describe_tensors(planning);
    return add_launches(planning, plan);
}
