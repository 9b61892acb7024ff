#include "ops/cut.h"

#include <string.h>

enum fate { CONSTANT, COMPUTED, LOST }; // an operation's outputs take the highest of its inputs'

struct cut {
    const struct unsupported *unsupported;
    struct table fates;      // of operations' outputs, by address
    struct table is_offered; // by name
    value_list offered;
};

static enum fate *noted_fate(const struct cut *cut, const struct value *value)
{
    return table_get(&cut->fates, &(uintptr_t){(uintptr_t)value}, sizeof(uintptr_t));
}

static enum fate fate_of(const struct cut *cut, const struct value *value)
{
    if (!value)
        return CONSTANT;
    if (value->producer)
        return *noted_fate(cut, value);
    if (table_get(&cut->unsupported->leaves, value->name, strlen(value->name)))
        return LOST;
    return value->input ? COMPUTED : CONSTANT;
}

static enum fate highest_fate(const struct cut *cut, const value_list *values, enum fate fate)
{
    list_each (value, values)
        fate = fate_of(cut, *value) > fate ? fate_of(cut, *value) : fate;
    return fate;
}

static bool is_refused(const struct operation *operation)
{
    list_each (subgraph, &operation->subgraphs)
        list_each (inner, &subgraph->operations)
            if (is_refused(*inner))
                return true;
    return !operation->schema;
}

static void offer(struct cut *cut, const value_list *values)
{
    list_each (item, values) {
        struct value *value = *item;
        if (!value || !value->producer || fate_of(cut, value) != COMPUTED ||
            table_get(&cut->is_offered, value->name, strlen(value->name)))
            continue;
        table_put(&cut->is_offered, value->name, strlen(value->name), value);
        list_push(cut->fates.arena, &cut->offered, value);
    }
}

static void offer_operands(struct cut *cut, const struct operation *operation)
{
    offer(cut, &operation->inputs);
    offer(cut, &operation->captures);
}

// A narrow type cannot be an output, so the cut moves up to what it is made from.
static value_list possible_outputs(struct cut *cut)
{
    value_list outputs = {0};
    for (int i = 0; i < cut->offered.count; i++) {
        struct value *value = cut->offered.items[i];
        if (value->narrow)
            offer_operands(cut, value->producer);
        else
            list_push(cut->fates.arena, &outputs, value);
    }
    return outputs;
}

value_list find_cut(const struct unsupported *unsupported)
{
    struct arena *arena = unsupported->by_phrase.arena;
    struct cut cut = {unsupported, .fates.arena = arena, .is_offered.arena = arena};
    list_each (item, &unsupported->document->operations) {
        const struct operation *operation = *item;
        enum fate fate = is_refused(operation) ? LOST : CONSTANT;
        fate = highest_fate(&cut, &operation->inputs, fate);
        fate = highest_fate(&cut, &operation->captures, fate);
        list_each (output, &operation->outputs)
            table_put(&cut.fates, &(uintptr_t){(uintptr_t)*output}, sizeof(uintptr_t),
                      arena_copy(arena, &fate, sizeof fate));
        if (fate == LOST)
            offer_operands(&cut, operation);
    }
    offer(&cut, &unsupported->document->outputs);
    return possible_outputs(&cut);
}
