#include "passes/hash.h"

#include "base/util.h"
#include "graph/flow/flow.h"
#include "graph/query.h"
#include "graph/signature.h"

struct record {
    struct arena arena;
    LIST(int64_t) words;
};

static void add_word(struct record *record, int64_t word)
{
    list_push(&record->arena, &record->words, word);
}

static void add_node(struct record *record, const struct node *node, bool unfused)
{
    struct signature signature = node_signature(node);
    add_word(record, signature.count);
    for (int i = 0; i < signature.count; i++)
        add_word(record, signature.words[i]);
    for (int i = 0; i < node->input_count; i++)
        add_word(record, node->inputs[i]->id);
    // Without fusion, the operators' boundaries decide the kernels.
    if (unfused && !node->is_constant && node->primitive != PRIM_INPUT)
        add_word(record, node->ends_operator);
}

static void add_traits(struct record *record, const struct port *input)
{
    const struct port_traits *traits = &input->traits;
    const int64_t words[] = {input->node->id, traits->open_axes, traits->is_state, traits->partner,
                             traits->append_axis};
    for (size_t i = 0; (traits->open_axes || traits->is_state) && i < COUNT_OF(words); i++)
        add_word(record, words[i]);
}

// A sum, since the conditions come in the order of the document's nodes.
static void add_conditions(struct record *record, const struct sizes *sizes)
{
    uint64_t sum = 0;
    list_each (size, &sizes->zeros)
        sum += (uint64_t)size_word(*size);
    list_each (size, &sizes->nonzeros)
        sum += 3 * (uint64_t)size_word(*size);
    list_each (core, &sizes->bounded) {
        struct range range = (*core)->required;
        if (range.least > -INT64_MAX || range.most < INT64_MAX)
            sum += (*core)->digest *
                   (5 * (uint64_t)range.least + 2 * (uint64_t)range.most * (*core)->digest + 1);
    }
    add_word(record, (int64_t)sum);
}

static void add_graph(struct record *record, const struct graph *graph, bool unfused)
{
    add_word(record, graph->nodes.count);
    list_each (node, &graph->nodes)
        add_node(record, *node, unfused);
    list_each (output, &graph->outputs)
        add_word(record, output->node->id);
    list_each (input, &graph->inputs)
        add_traits(record, input);
}

static void add_step(struct record *record, const struct graph *graph, const struct flow_step *step,
                     bool unfused)
{
    const struct instruction *does = &step->instruction;
    const int64_t words[] = {does->op,         does->variable,        does->first,
                             does->count,      does->dtype,           does->is_seeded,
                             does->is_limited, size_word(step->value)};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        add_word(record, words[i]);
    list_each (setting, &step->settings)
        add_word(record, size_word(setting->value));
    list_each (slot, &step->inputs)
        add_word(record, slot->variable);
    if (step->block)
        add_graph(record, step->block, unfused);
    condition_list conditions = step->checks && step->premises && step->level == 0
                                    ? list_conditions(&record->arena, graph->sizes, step->premises)
                                    : (condition_list){0};
    list_each (condition, &conditions)
        add_word(record, size_word(condition->size) ^ condition->relation);
}

struct digest graph_hash(const struct graph *graph, enum precision precision, bool unfused)
{
    struct record record = {0};
    add_word(&record, precision);
    add_word(&record, unfused);
    add_graph(&record, graph, unfused);
    if (graph->sizes)
        add_conditions(&record, graph->sizes);
    if (graph->flow)
        list_each (step, &graph->flow->steps)
            add_step(&record, graph, step, unfused);
    struct digest digest =
        digest_of(record.words.items, (size_t)record.words.count * sizeof(int64_t));
    arena_free(&record.arena);
    return digest;
}
