// Chooses a schedule for each root, and has its family put launches in the root's place.
#include "base/chains.h"
#include "base/text.h"
#include "base/util.h"
#include "codegen/families.h"
#include "codegen/planning.h"
#include "codegen/refusals.h"
#include "graph/query.h"
#include "graph/replace.h"
#include "graph/signature.h"
#include "graph/sizes/classes.h"
#include "graph/sizes/conditions.h"
#include "passes/attention.h"
#include "passes/branches.h"
#include "passes/halves.h"
#include "passes/root_pairs.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct node *ir_stage(struct graph *graph, const struct stage *stage, struct extents shape,
                      struct node *const *operands, int operand_count)
{
    struct node *node =
        ir_node(graph, PRIM_SCHEDULED, stage->problem->root->dtype, shape, operands, operand_count);
    if (node && !decide_at_most(node_count(node), INT32_MAX)) {
        fail(graph->error, ERROR_LIMIT_EXCEEDED, "a step of shape %s has too many elements",
             extents_text(&shape).string);
        return NULL;
    }
    if (node)
        node->stage = arena_copy(graph->arena, stage, sizeof *stage);
    return node;
}

struct node *ir_between_roots(struct graph *graph, const struct problem *problem)
{
    return with_root_replaced(graph, problem->root->inputs[0], problem->inner,
                              ir_hole(graph, problem->inner));
}

struct choice {
    struct schedule schedule;
    bool exists, is_wanted; // the second: stored, or preferred by its family
};

struct scheduler {
    struct planning *planning;
    struct arena scratch;
    struct table choices;         // by key
    struct replacements launches; // of the roots
    // In a chain: by id, a node's depth; and by depth, the length of all its convolutions.
    const int *depths;
    double *lengths;
    const struct target *target; // the part of the device that the current root can count on
};

static bool is_refused(struct scheduler *scheduler, const char *key,
                       const struct schedule *schedule)
{
    const char *refusals = scheduler->planning->options.refusals;
    return refusals && *refusals &&
           refuses_schedule(refusals, key, schedule_text(&scheduler->scratch, schedule));
}

// Roots that were joined go apart. If all is refused, the last schedule stays.
static void fall_back(struct scheduler *scheduler, const struct problem *problem, const char *key,
                      struct choice *choice)
{
    if (problem->inner || problem->root->primitive == PRIM_ATTENTION) {
        choice->is_wanted = false;
        return;
    }
    schedule_list lesser = lesser_schedules(&scheduler->scratch, problem);
    for (int i = 0; i < lesser.count && is_refused(scheduler, key, &choice->schedule); i++)
        choice->schedule = lesser.items[i];
}

static struct choice choose(struct scheduler *scheduler, const struct problem *problem,
                            const char *key)
{
    const struct plan_options *options = &scheduler->planning->options;
    struct choice choice = {{.family = &plain_family}, true, true};
    if (options->plain)
        return choice;
    const char *stored =
        options->find_schedule ? options->find_schedule(options->context, key) : NULL;
    if (!stored || !schedule_from_text(problem, stored, &choice.schedule) ||
        is_refused(scheduler, key, &choice.schedule))
        choice.exists = default_schedule(problem, &choice.schedule, &choice.is_wanted);
    if (choice.exists && is_refused(scheduler, key, &choice.schedule))
        fall_back(scheduler, problem, key, &choice);
    if (stored && problem->inner && strcmp(stored, SCHEDULE_APART) == 0)
        choice.is_wanted = false;
    return choice;
}

static void note_apart(struct planning *planning, const struct problem *problem)
{
    struct arena *arena = planning->graph->arena;
    list_push(arena, &planning->apart,
              (struct plan_problem){problem_key(arena, problem), SCHEDULE_APART,
                                    arena_copy(arena, problem, sizeof *problem)});
}

// Problems of one key may have different open sizes or parts of the device, and so different
// schedules.
static const char *exact_key(struct arena *arena, const struct problem *problem, const char *key)
{
    struct text text = {.arena = arena};
    text_printf(&text, "%s on %d", key, problem->target->compute_units);
    const struct node *nodes[] = {problem->root,
                                  (problem->inner ? problem->inner : problem->root)->inputs[0]};
    for (size_t i = 0; problem->sizes && i < COUNT_OF(nodes); i++) {
        struct signature signature = node_signature(nodes[i]);
        for (int word = 0; word < signature.count; word++)
            text_printf(&text, " %" PRIx64, (uint64_t)signature.words[word]);
    }
    return text_string(&text);
}

// By the rule for ordinary sizes, whatever this plan's are.
static int settled_tile(struct scheduler *scheduler, struct problem problem)
{
    const struct node *root = problem.root;
    if (root->primitive != PRIM_CONV || problem.inner || root->conv.groups != 1 ||
        root->conv.window.size[0] != 3)
        return 0;
    struct typical_values before = begin_ordinary(problem.sizes);
    struct sizes *sizes = problem.sizes;
    const char *key =
        arena_printf(&scheduler->scratch, "tile of %s", problem_key(&scheduler->scratch, &problem));
    struct schedule *schedule = table_get(&scheduler->choices, key, strlen(key));
    if (!schedule) {
        schedule = arena_new(&scheduler->scratch, struct schedule, 1);
        struct target unchained = scheduler->planning->target;
        unchained.chains = false;
        problem.target = &unchained;
        problem.sizes = NULL;
        if (!default_schedule(&problem, schedule, &(bool){0}))
            schedule->family = &plain_family;
        table_put(&scheduler->choices, key, strlen(key), schedule);
    }
    end_ordinary(sizes, before);
    return winograd_tile_of(schedule);
}

// Completes the problem too.
static const struct choice *choice_for(struct scheduler *scheduler, struct problem *problem)
{
    struct planning *planning = scheduler->planning;
    problem->target = scheduler->target;
    problem->sizes = planning->graph->sizes;
    if (problem->sizes)
        problem->winograd_tile = settled_tile(scheduler, *problem);
    const char *key = problem_key(&scheduler->scratch, problem),
               *exact = exact_key(&scheduler->scratch, problem, key);
    problem->target =
        target_allowed(planning->graph->arena, planning->options.refusals, key, problem->target);
    struct choice *choice = table_get(&scheduler->choices, exact, strlen(exact));
    if (choice)
        return choice;
    choice = arena_new(planning->graph->arena, struct choice, 1);
    *choice = choose(scheduler, problem, key);
    table_put(&scheduler->choices, exact, strlen(exact), choice);
    if (problem->inner && choice->exists && !choice->is_wanted)
        note_apart(planning, problem);
    return choice;
}

// Attention's scores are no operand in memory.
static bool reads_a_power(const struct node *root)
{
    for (int i = 0; root && i < root->input_count && i < 3; i++)
        if (root->inputs[i]->is_power)
            return true;
    return false;
}

static struct problem problem_of(const struct planning *planning, const struct node *root,
                                 const struct node *inner)
{
    bool multiplies = (root->primitive >= PRIM_POOL && root->primitive <= PRIM_ATTENTION) ||
                      root->primitive == PRIM_RECURRENCE;
    bool needs_single = reads_a_power(root) || reads_a_power(inner) || makes_spectrum(root) ||
                        root->encoding.kind == ENCODING_WHOLE;
    enum precision precision = planning->options.precision;
    bool half =
        multiplies && (root->dtype == DTYPE_F16 ||
                       (root->dtype == DTYPE_F32 && precision != PRECISION_F32 && !needs_single));
    return (struct problem){&planning->target,
                            root,
                            inner,
                            half,
                            .half_sums = half && precision == PRECISION_F16_FAST && !needs_single,
                            .is_in_token = planning->is_token,
                            .is_unfused = planning->options.unfused};
}

static bool is_free_conv(const struct node *node)
{
    return node->primitive == PRIM_CONV && node->conv.method == METHOD_ANY &&
           node->encoding.kind == ENCODING_NONE;
}

static bool is_one_by_one(const struct node *node)
{
    return is_free_conv(node) && node->conv.groups == 1 && node->conv.window.size[0] == 1 &&
           node->conv.window.size[1] == 1;
}

static bool is_depthwise(const struct node *node)
{
    return is_free_conv(node) && node->conv.groups > 1 &&
           size_is(node->inputs[1]->shape.dims[1], 1);
}

static bool may_share_a_kernel(const struct node *first, const struct node *second)
{
    if (second->primitive == PRIM_POOL)
        return is_free_conv(first) && first->conv.groups == 1 && !is_one_by_one(first);
    return is_depthwise(second) ? is_one_by_one(first)
                                : is_depthwise(first) || first->primitive == PRIM_POOL;
}

static const struct node *inner_root(const struct node *root)
{
    if (!is_one_by_one(root) && !is_depthwise(root) && root->primitive != PRIM_POOL)
        return NULL;
    const struct node *inner = root_before(root->inputs[0], 1);
    if (!inner || inner->dtype != root->dtype ||
        !extents_equal(&inner->shape, &root->inputs[0]->shape))
        return NULL;
    return may_share_a_kernel(inner, root) ? inner : NULL;
}

static bool has_inner(const struct node *launch)
{
    return launch && launch->primitive == PRIM_SCHEDULED && launch->stage->problem->inner;
}

// The root together with an earlier one, where a family wants that; else the root alone.
static struct problem widest_problem(struct scheduler *scheduler, const struct node *root)
{
    const struct planning *planning = scheduler->planning;
    struct problem alone = problem_of(planning, root, NULL);
    if (planning->options.unfused || planning->options.plain)
        return alone;
    const struct node *attention = attention_ending_in(planning->graph, root);
    const struct node *inner = inner_root(root);
    // Joining must leave each root its precision, and so its packing.
    if (inner && (has_inner(scheduler->launches.of[inner->id]) ||
                  problem_of(planning, inner, NULL).half != alone.half))
        inner = NULL;
    if (!attention && !inner)
        return alone;
    struct problem joint = problem_of(planning, attention ? attention : root, inner);
    const struct choice *choice = choice_for(scheduler, &joint);
    return choice->exists && choice->is_wanted ? joint : alone;
}

static bool refuse(struct graph *graph, const struct node *root)
{
    if (root->primitive == PRIM_CONV)
        fail(graph->error, ERROR_UNSUPPORTED, "method \"%s\" does not apply to this convolution",
             conv_method_name(root->conv.method));
    else
        fail(graph->error, ERROR_UNSUPPORTED, "no kernel computes this %s",
             primitive_name(root->primitive));
    return root->origin &&
           fail_in(graph->error, "node \"%s\" (%s)", origin_name(root->origin), root->origin->op);
}

static struct node *launches_for(struct scheduler *scheduler, const struct node *root)
{
    struct graph *graph = scheduler->planning->graph;
    graph->origin = root->origin;
    struct problem *problem = arena_new(graph->arena, struct problem, 1);
    *problem = widest_problem(scheduler, root);
    const struct choice *choice = choice_for(scheduler, problem);
    if (!choice->exists) {
        refuse(graph, root);
        return NULL;
    }
    int first_new = graph->nodes.count;
    struct node *result = choice->schedule.family->prepare(graph, problem, &choice->schedule);
    for (int id = first_new; id < graph->nodes.count; id++)
        graph->nodes.items[id]->prepares = true;
    if (result) {
        result->ends_operator = root->ends_operator;
        result->is_power = root->is_power;
    }
    return result;
}

// Roots that pack one constant in one way, as the steps of an LSTM do, share the result.
static void merge_equal_constants(struct graph *graph, struct arena *scratch)
{
    struct equal_nodes equals = {.known.arena = scratch};
    struct replacements replacements = replacements_for(scratch, graph);
    bool has_merged = false;
    list_each (node, &graph->nodes) {
        if (!(*node)->is_constant)
            continue;
        replace_inputs(*node, replacements);
        replacements.of[(*node)->id] = first_equal_node(&equals, *node);
        has_merged |= replacements.of[(*node)->id] != *node;
    }
    if (has_merged)
        replace_everywhere(graph, replacements);
}

// Roughly, as a share of the most that a chain's stages can take on average and still gain by it.
static double length_of(const struct planning *planning, const struct node *root)
{
    // For each compute unit.
    enum { FLOPS = 500000, TENSOR_FLOPS = 7600000, BYTES = 30000, WEIGHT_BYTES = 4 * BYTES };
    struct problem problem = problem_of(planning, root, NULL);
    bool is_narrow = problem.half || has_words(root);
    double flops = (double)size_typical(problem_flops(&problem));
    double elements = (double)(typical_count(root) + typical_count(root->inputs[0]));
    double weights = root->input_count > 1 ? (double)typical_count(root->inputs[1]) : 0;
    return (flops / (is_narrow ? TENSOR_FLOPS : FLOPS) +
            (elements / BYTES + weights / WEIGHT_BYTES) * (is_narrow ? 2 : 4)) /
           planning->target.compute_units;
}

// Long roots gain more from the many work-groups that a launch of their own has, and while they run
// the host has time to enqueue the short ones.
static bool gains_by_chains(const struct planning *planning)
{
    if (!target_can_chain(&planning->target) || refuses_chains(planning->options.refusals))
        return false;
    double length = 0, roots = 0;
    list_each (node, &planning->graph->nodes) {
        if (node_is_root(*node) && !(*node)->is_constant) {
            length += length_of(planning, *node);
            roots++;
        }
    }
    // A graph's first root saves no launch, unlike a block's. Open sizes may be twice the typical.
    double saved = planning->step ? roots : fmax(roots - 1, 0.1);
    return (planning->graph->sizes ? 2 : 1) * length <= saved;
}

// Elsewhere, as for a classifier's last layer, a body that reads ahead would widen the chain's
// workers.
static bool has_mostly_vectors(const struct graph *graph)
{
    enum { FEW_ROWS = 4 };
    int lead = 0;
    list_each (item, &graph->nodes) {
        const struct node *node = *item;
        if (node_is_root(node) && !node->is_constant)
            lead += node->primitive == PRIM_MATMUL && size_at_most(node->shape.dims[1], FEW_ROWS)
                        ? 1
                        : -1;
    }
    return lead > 0;
}

static bool is_product_conv(const struct node *node)
{
    return node->primitive == PRIM_CONV && !node->is_constant && !is_depthwise(node);
}

static void measure_depths(struct scheduler *scheduler)
{
    const struct graph *graph = scheduler->planning->graph;
    scheduler->depths = branch_depths(&scheduler->scratch, graph);
    scheduler->lengths = arena_new(&scheduler->scratch, double, (size_t)graph->nodes.count);
    list_each (node, &graph->nodes)
        if (is_product_conv(*node))
            scheduler->lengths[scheduler->depths[(*node)->id]] +=
                length_of(scheduler->planning, *node);
}

// Convolutions of one depth run side by side in a chain, so each is tiled for its share of the
// compute units.
static const struct target *target_for(const struct scheduler *scheduler, const struct node *root)
{
    enum { FEWEST_UNITS = 16 };
    const struct planning *planning = scheduler->planning;
    struct target part = planning->target;
    if (!part.chains || !is_product_conv(root))
        return &planning->target;
    double share = length_of(planning, root) / scheduler->lengths[scheduler->depths[root->id]];
    part.compute_units =
        (int)fmax(round(share * part.compute_units), fmin(FEWEST_UNITS, part.compute_units));
    return arena_copy(planning->graph->arena, &part, sizeof part);
}

// A root that a later one takes in is scheduled too, and then dropped as dead.
bool schedule_roots(struct planning *planning)
{
    struct graph *graph = planning->graph;
    struct scheduler scheduler = {.planning = planning};
    planning->target.chains = gains_by_chains(planning);
    planning->is_token = planning->target.chains && has_mostly_vectors(graph);
    scheduler.choices.arena = &scheduler.scratch;
    scheduler.launches = replacements_for(&scheduler.scratch, graph);
    if (planning->target.chains)
        measure_depths(&scheduler);
    bool done = true;
    for (int id = 0; done && id < scheduler.launches.count; id++) {
        const struct node *node = graph->nodes.items[id];
        if (node_is_root(node) && !node->is_constant) {
            scheduler.target = target_for(&scheduler, node);
            scheduler.launches.of[id] = launches_for(&scheduler, node);
            done = scheduler.launches.of[id];
        }
    }
    if (done) {
        replace_everywhere(graph, scheduler.launches);
        merge_equal_constants(graph, &scheduler.scratch);
    }
    arena_free(&scheduler.scratch);
    return done;
}
