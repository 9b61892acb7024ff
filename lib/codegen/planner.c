#include "codegen/planner.h"

#include "base/text.h"
#include "base/util.h"
#include "codegen/batch_pieces.h"
#include "codegen/emit/chains.h"
#include "codegen/emit/source.h"
#include "codegen/families.h"
#include "codegen/instructions.h"
#include "codegen/ports.h"
#include "codegen/refusals.h"
#include "graph/sizes/classes.h"
#include "passes/branches.h"
#include "passes/conv_sums.h"
#include "passes/halves.h"
#include "passes/long_rows.h"
#include "passes/pools.h"
#include "passes/quantized/quantized.h"
#include "passes/shuffles.h"
#include "passes/siblings.h"
#include "passes/simplify.h"
#include "passes/tables.h"

#include <string.h>

struct launcher {
    struct planning *planning;
    struct plan *plan;
    struct arena *arena;
    struct table programs, problems; // their numbers, by name and by key
    chain_bodies bodies;             // by program
    bool *are_powers;                // by variable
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
    if (number < plan->programs.count)
        return number;
    list_push(launcher->arena, &launcher->bodies,
              written->chained ? keep_chain_body(launcher->arena, written->chained) : NULL);
    list_push(
        launcher->arena, &plan->programs,
        (struct plan_program){arena_printf(launcher->arena, "%s", written->name),
                              arena_printf(launcher->arena, "%s", kernel_source(scratch, written)),
                              written->group_size, 0});
    return number;
}

static int add_problem(struct launcher *launcher, const struct stage *stage)
{
    struct plan *plan = launcher->plan;
    stage = stage->problem->owner ? stage->problem->owner : stage;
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

static struct size flops_of(const struct kernel *kernel)
{
    if (kernel->root)
        return kernel->root->stage->is_partial ? SIZE(0)
                                               : problem_flops(kernel->root->stage->problem);
    struct size count = extents_count(&kernel->space);
    struct size work = count.open
                           ? size_mul(count, (int64_t)kernel->size.work / size_typical(count))
                           : SIZE((int64_t)kernel->size.work);
    return kernel->reduced ? size_add(work, count) : work;
}

static struct size bytes_of(const struct planning *planning, const struct kernel *kernel,
                            const argument_list *arguments)
{
    struct size bytes = SIZE(0);
    list_each (argument, arguments) {
        const struct tensor *tensor = argument->tensor;
        double elements = 0;
        list_each (read, &kernel->reads)
            elements += read->node == tensor->node ? read->evaluations : 0;
        list_each (member, &kernel->members)
            if (argument->is_written && tensor_of(planning, member->node) == tensor)
                elements += (double)typical_count(member->node);
        bool is_whole =
            elements >= (double)size_typical(tensor->count) / (tensor->count.open ? 4 : 1);
        bytes = size_add(bytes, size_mul(is_whole ? tensor->count : SIZE((int64_t)elements),
                                         (int64_t)dtype_size(tensor->dtype)));
    }
    return bytes;
}

// 0 where data leave all that the kernel makes empty, and else 1.
static struct size has_results(const struct kernel *kernel)
{
    struct size largest = SIZE(kernel->members.count == 0);
    list_each (member, &kernel->members) {
        struct size count = node_count(member->node);
        if (!size_has_data(count))
            return SIZE(1);
        largest = size_max(largest, count);
    }
    return size_min(largest, 1);
}

static void set_sizes(struct launcher *launcher, const struct kernel *kernel,
                      const struct written_kernel *written, struct plan_launch *launch)
{
    struct open_fields *open = &launcher->planning->open;
    int number = launcher->planning->first_launch + kernel->launch;
    launch->groups =
        set_field(open, FIELD_GROUPS, number, 0, size_mul(written->groups, has_results(kernel)));
    launch->flops = set_field(open, FIELD_FLOPS, number, 0, flops_of(kernel));
    launch->bytes = set_field(open, FIELD_TRAFFIC, number, 0,
                              bytes_of(launcher->planning, kernel, &written->arguments));
    for (int i = 0; i < written->sizes.count; i++)
        list_push(launcher->arena, &launch->sizes,
                  set_field(open, FIELD_SIZE, number, i, written->sizes.items[i].value));
}

// A root's limits are its problem's. Any other kernel is known by its name, once it is written.
static bool write_as_allowed(struct arena *arena, struct planning *planning,
                             const struct kernel *kernel, struct written_kernel *written)
{
    const struct target *target =
        kernel->root ? kernel->root->stage->problem->target : &planning->target;
    for (const struct target *last = NULL; target != last;) {
        if (!write_kernel(arena, planning, target, kernel, written))
            return false;
        last = target;
        target = target_allowed(arena, planning->options.refusals, written->name, target);
    }
    return true;
}

static bool add_launch(struct launcher *launcher, const struct kernel *kernel,
                       argument_list *arguments)
{
    struct arena scratch = {0};
    struct written_kernel written;
    bool done = write_as_allowed(&scratch, launcher->planning, kernel, &written);
    if (done) {
        *arguments = written.arguments;
        struct plan_launch launch = {
            .program = add_program(launcher, &scratch, &written),
            .label = label_of(launcher, kernel),
            .problem = kernel->root ? add_problem(launcher, kernel->root->stage) : -1,
        };
        launch.name = launcher->plan->programs.items[launch.program].name;
        launch.group_size = written.group_size;
        set_sizes(launcher, kernel, &written, &launch);
        list_push(launcher->arena, &launcher->plan->launches, launch);
        launcher->plan->kernels += !kernel_is_auxiliary(kernel);
    }
    arena_free(&scratch);
    return done;
}

static bool has_body(const struct launcher *launcher, const struct plan_launch *launch)
{
    return launcher->bodies.items[launch->program];
}

static bool joins_level(const struct launcher *launcher, int first, int next)
{
    enum { MOST_IN_A_LEVEL = 64 };
    const struct planning *planning = launcher->planning;
    const struct plan_launch *launches = launcher->plan->launches.items + planning->first_launch;
    bool joins = next < planning->fusion->kernels.count && next - first < MOST_IN_A_LEVEL &&
                 has_body(launcher, &launches[first]) && has_body(launcher, &launches[next]);
    for (int i = first; joins && i < next; i++)
        joins = !launches_conflict(planning, i, next);
    return joins;
}

// A level is the number of its last launch.
static void add_levels(const struct launcher *launcher)
{
    const struct planning *planning = launcher->planning;
    struct plan_launch *launches = launcher->plan->launches.items;
    for (int i = 0, last = -1; i < planning->fusion->kernels.count; i++) {
        if (i > last)
            for (last = i; joins_level(launcher, i, last + 1);)
                last++;
        launches[planning->first_launch + i].level = planning->first_launch + last;
    }
}

static bool add_launches(struct launcher *launcher)
{
    struct planning *planning = launcher->planning;
    struct arena *arena = launcher->arena;
    const kernel_list *kernels = &planning->fusion->kernels;
    planning->arguments = arena_new(arena, argument_list, (size_t)kernels->count);
    for (int i = 0; i < kernels->count; i++)
        if (!add_launch(launcher, kernels->items[i], &planning->arguments[i]))
            return false;
    add_levels(launcher);
    place_tensors(planning, launcher->plan);
    return true;
}

// The host computes constants in any dtype.
bool needs_doubles(const struct node *node)
{
    return node->dtype == DTYPE_F64 && !node->is_constant && node->users;
}

// Messages name the first value that the device cannot compute.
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
        if (!needs_doubles(node))
            continue;
        name = node->primitive == PRIM_INPUT
                   ? arena_printf(graph->arena, "input '%.200s'",
                                  graph->inputs.items[node->input_index].name)
                   : arena_printf(graph->arena, "node '%.200s'", origin_name(node->origin));
    }
    return !name || fail(graph->error, ERROR_UNSUPPORTED,
                         "not supported: float64, which %s does not have (%s)", target->name, name);
}

// A power stays one on its way to a later block.
static void follow_powers(const struct planning *planning, bool *are_powers)
{
    const struct graph *graph = planning->graph;
    const struct flow_step *step = planning->step;
    for (int i = 0; step && i < graph->inputs.count; i++)
        graph->inputs.items[i].node->is_power = are_powers[step->inputs.items[i].variable];
    mark_powers(planning->graph);
    for (int i = 0; step && i < graph->outputs.count; i++)
        are_powers[step->outputs.items[i].variable] |= graph->outputs.items[i].node->is_power;
}

// On a CPU a launch costs too little for joined products to pay.
static bool rewrite(const struct planning *planning, bool *are_powers)
{
    struct graph *graph = planning->graph;
    const struct plan_options *options = &planning->options;
    round_halves_before_steps(graph);
    bool done = options->unfused || simplify_graph(graph);
    if (done && has_quantized_nodes(graph))
        done =
            encode_quantized(graph, options->target) && (options->unfused || simplify_graph(graph));
    if (done && !options->unfused) {
        pool_before_products(graph);
        fold_shuffles(graph);
    }
    if (done && !options->unfused && options->target->kind != TARGET_CPU)
        done = merge_sibling_products(graph);
    if (done && !options->unfused && options->target->kind == TARGET_NVIDIA &&
        options->precision != PRECISION_F32)
        merge_conv_sums(graph);
    if (done && options->precision != PRECISION_F32)
        follow_powers(planning, are_powers);
    if (done && !options->unfused && !planning->step)
        done = cut_batch_into_pieces(graph, options->target, options->precision != PRECISION_F32);
    return done;
}

// A GPU that tiles in local memory has too many tilings for one to suit all sizes.
static void choose_class(struct graph *graph, const struct target *target)
{
    enum { VOLUME_RATIO = 4 };
    if (graph->sizes && (target->kind == TARGET_NVIDIA || target->kind == TARGET_OTHER_GPU))
        decide_volume(graph->sizes, VOLUME_RATIO);
}

static bool plan_launches(struct launcher *launcher, struct planning *planning)
{
    struct graph *graph = planning->graph;
    const struct plan_options *options = &planning->options;
    launcher->planning = planning;
    planning->first_launch = launcher->plan->launches.count;
    planning->apart = launcher->plan->apart;
    if (!check_doubles(graph, options->target) || !rewrite(planning, launcher->are_powers) ||
        !schedule_roots(planning) || !split_long_rows(graph, options->target))
        return false;
    tie_tables(graph);
    if (planning->target.chains)
        interleave_branches(graph);
    launcher->plan->apart = planning->apart;
    planning->fusion =
        fuse_graph(graph, &planning->target, options->unfused || refuses_fusion(options->refusals));
    describe_tensors(planning);
    return add_launches(launcher);
}

static struct planning *new_planning(struct graph *graph, const struct plan_options *options,
                                     struct placed *placed)
{
    struct planning *planning = arena_new(graph->arena, struct planning, 1);
    *planning = (struct planning){.graph = graph,
                                  .target = *options->target,
                                  .options = *options,
                                  .placed = placed,
                                  .open.arena = graph->arena};
    planning->options.target = &planning->target;
    return planning;
}

static bool plan_blocks(struct launcher *launcher, struct planning *last)
{
    const struct graph *graph = last->graph;
    bool is_planned = true;
    launcher->are_powers = arena_new(graph->arena, bool, (size_t)graph->flow->variables);
    list_each (step, &graph->flow->steps) {
        if (!step->block || !is_planned)
            continue;
        last = last->next = new_planning(step->block, &last->options, last->placed);
        last->step = step;
        move_to_premises(graph->sizes, step->premises);
        is_planned = plan_launches(launcher, last);
    }
    move_to_premises(graph->sizes, NULL);
    return is_planned;
}

static bool finish_sizes(struct planning *planning, const struct open_fields *from_data,
                         struct plan *plan)
{
    const struct graph *graph = planning->graph;
    if (!graph->sizes)
        return true;
    if (graph->sizes->is_stale || graph->sizes->is_outdated)
        return fail(graph->error, ERROR_INTERNAL, "planning equated two open sizes");
    if (graph->flow && !add_instructions(planning, from_data, plan))
        return false;
    set_field(&planning->open, FIELD_COUNTER_BYTES, 0, 0, planning->counter_bytes);
    set_field(&planning->open, FIELD_ARENA_BYTES, 0, 0, planning->arena_bytes);
    condition_list conditions = conditions_on_inputs(graph->arena, graph->sizes);
    plan->sizes = compile_sizes(&planning->open, &conditions);
    return !graph->sizes->is_too_large ||
           fail(graph->error, ERROR_LIMIT_EXCEEDED, "a size is too large");
}

bool plan_graph(struct graph *graph, const struct plan_options *options, struct plan *plan)
{
    struct arena *arena = graph->arena;
    struct placed *placed = arena_new(arena, struct placed, 1);
    placed->large_constants.arena = arena;
    placed->ports = graph->inputs.count + graph->outputs.count;
    struct planning *planning = new_planning(graph, options, placed);
    struct launcher launcher = {
        .plan = plan, .arena = arena, .programs.arena = arena, .problems.arena = arena};
    struct open_fields from_data = {.arena = arena};
    *plan = (struct plan){.planning = planning};
    choose_class(graph, options->target);
    add_ports(graph, &planning->open, &from_data, plan);
    if (!(graph->flow ? plan_blocks : plan_launches)(&launcher, planning) ||
        !finish_sizes(planning, &from_data, plan))
        return false;
    open_outputs(plan);
    gather_chains(arena, options->target, &launcher.bodies, plan);
    return true;
}
