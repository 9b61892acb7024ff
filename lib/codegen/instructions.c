#include "codegen/instructions.h"

#include "base/util.h"

struct assembler {
    const struct graph *graph;
    struct plan *plan;
    struct table conditions; // by premises
};

static condition_list conditions_of(struct assembler *assembler, const struct flow_step *step)
{
    struct arena *arena = assembler->graph->arena;
    uintptr_t address = (uintptr_t)step->premises;
    condition_list *all = table_get(&assembler->conditions, &address, sizeof address);
    if (!all) {
        condition_list list = list_conditions(arena, assembler->graph->sizes, step->premises);
        all = arena_copy(arena, &list, sizeof list);
        table_put(&assembler->conditions, &address, sizeof address, all);
    }
    return conditions_at(arena, all, step->premises, step->level);
}

static struct plan_instruction instruction_for(struct assembler *assembler,
                                               const struct flow_step *step,
                                               const struct planning *block,
                                               struct open_fields open)
{
    int number = assembler->plan->instructions.count;
    struct plan_instruction result = {step->instruction, .text = step->text};
    result.value =
        set_field(&open, FIELD_VALUE, number, 0, block ? block->arena_bytes : step->value);
    if (block) {
        result.counter_bytes = set_field(&open, FIELD_VALUE, number, 1, block->counter_bytes);
        result.does.first = block->first_launch;
        result.does.count = block->fusion->kernels.count;
    }
    list_each (setting, &step->settings)
        list_push(open.arena, &open.fields,
                  (struct open_size){{FIELD_REGISTER, setting->symbol->datum.place, 0, 0},
                                     setting->value});
    condition_list conditions = step->checks ? conditions_of(assembler, step) : (condition_list){0};
    result.sizes = compile_sizes(&open, &conditions);
    return result;
}

static void keep_until(struct plan *plan, int variable, int instruction)
{
    plan->lifetimes.items[variable] = (int)max64(plan->lifetimes.items[variable], instruction);
}

// A variable that a loop names stays where it is until the outermost loop has ended.
static void find_lifetimes(const struct graph *graph, struct plan *plan)
{
    const struct flow *flow = graph->flow;
    for (int variable = 0; variable < flow->variables; variable++)
        list_push(graph->arena, &plan->lifetimes,
                  variable < graph->inputs.count + graph->outputs.count ? flow->steps.count : 0);
    for (int at = flow->steps.count - 1, loop_start = INT32_MAX, end = 0; at >= 0; at--) {
        const struct flow_step *step = &flow->steps.items[at];
        enum opcode op = step->instruction.op;
        if (at < loop_start) {
            end = at;
            loop_start = op == OP_REPEAT ? step->instruction.first : at;
        }
        if (op == OP_READ || op == OP_SWAP)
            keep_until(plan, step->instruction.variable, end);
        list_each (slot, &step->inputs)
            keep_until(plan, slot->variable, end);
        list_each (slot, &step->outputs)
            keep_until(plan, slot->variable, end);
    }
    for (int at = flow->steps.count - 1; at >= 0; at--) {
        const struct instruction *swap = &flow->steps.items[at].instruction;
        if (swap->op == OP_SWAP)
            keep_until(plan, swap->first, plan->lifetimes.items[swap->variable]);
    }
}

static bool names_only_registers(const struct plan_sizes *sizes)
{
    list_each (step, &sizes->steps)
        if (step->op == SIZE_REGISTER && step->a < 0)
            return false;
    return true;
}

bool add_instructions(const struct planning *first, const struct open_fields *outputs,
                      struct plan *plan)
{
    const struct graph *graph = first->graph;
    struct assembler assembler = {graph, plan, .conditions.arena = graph->arena};
    const struct planning *block = first;
    list_each (step, &graph->flow->steps) {
        block = step->block ? block->next : block;
        struct open_fields open = step->block ? block->open
                                  : step->instruction.op == OP_OUTPUTS
                                      ? *outputs
                                      : (struct open_fields){.arena = graph->arena};
        struct plan_instruction instruction =
            instruction_for(&assembler, step, step->block ? block : NULL, open);
        if (!names_only_registers(&instruction.sizes))
            return fail(graph->error, ERROR_INTERNAL, "a plan uses a size that no run would learn");
        list_push(graph->arena, &plan->instructions, instruction);
    }
    list_each (held, &graph->flow->registers) {
        const struct datum *datum = &held->symbol->datum;
        list_push(graph->arena, &plan->registers,
                  (struct plan_register){datum->key, datum->range.least, datum->range.most,
                                         held->first, held->end});
    }
    find_lifetimes(graph, plan);
    return true;
}
