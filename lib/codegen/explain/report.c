#include "codegen/explain/report.h"

#include "codegen/explain/explain.h"

#include <string.h>

static struct arena *arena_of(const struct plan *plan)
{
    return plan->planning->graph->arena;
}

struct report report_of(const struct plan *plan, int launch)
{
    const struct planning *planning = plan->planning;
    while (planning->next && planning->next->first_launch <= launch)
        planning = planning->next;
    const struct plan_launch *own = &plan->launches.items[launch];
    const struct kernel *kernel = planning->fusion->kernels.items[launch - planning->first_launch];
    return (struct report){
        .number = launch + 1,
        .launch = own,
        .program = &plan->programs.items[own->program],
        .kernel = kernel,
        .arguments = &planning->arguments[launch - planning->first_launch],
        .problem = own->problem >= 0 ? &plan->problems.items[own->problem] : NULL,
        .operators = kernel_operators(arena_of(plan), planning->fusion, kernel),
        .apart_from = kernel->after ? planning->first_launch + kernel->after->launch + 1 : 0,
    };
}

const char *printable(const struct plan *plan, const char *text)
{
    char *copy = arena_string(arena_of(plan), text, strlen(text));
    for (unsigned char *at = (unsigned char *)copy; *at; at++) {
        if (*at == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at < 0x20 || *at == 0x7f)
            *at = '?';
    }
    return copy;
}

const char *tensor_name(const struct plan *plan, const struct tensor *tensor)
{
    if (tensor->space == SPACE_INPUT)
        return printable(plan, tensor->planning->graph->inputs.items[tensor->port].name);
    if (tensor->space == SPACE_OUTPUT)
        return printable(plan, tensor->planning->graph->outputs.items[tensor->port].name);
    return arena_printf(arena_of(plan), "t%d", tensor->number);
}

const char *stored_shape(const struct plan *plan, const struct tensor *tensor)
{
    if (!tensor->node)
        return "scratch";
    const struct order *order = &value_of(tensor->planning->fusion, tensor->node)->order;
    struct extents shape = tensor->node->shape;
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = tensor->node->shape.dims[order->axes[i]];
    return arena_printf(arena_of(plan), "%s", extents_text(&shape).string);
}

tensor_list temporaries_of(const struct plan *plan)
{
    tensor_list all = {0};
    for (const struct planning *planning = plan->planning; planning; planning = planning->next)
        list_each (tensor, &planning->temporaries)
            list_push(arena_of(plan), &all, *tensor);
    return all;
}

const char *variable_name(const struct plan *plan, int variable)
{
    return printable(plan, flow_variable_name(plan->planning->graph, variable));
}

static const char *instruction_text(const struct plan *plan, int number)
{
    const struct plan_instruction *instruction = &plan->instructions.items[number];
    const struct instruction *does = &instruction->does;
    const char *name = printable(plan, instruction->text ? instruction->text : "");
    struct arena *arena = arena_of(plan);
    switch (does->op) {
    case OP_READ:
        return arena_printf(arena, "read %s, for '%s'", variable_name(plan, does->variable), name);
    case OP_SKIP:
        if (!instruction->text)
            return "else";
        return arena_printf(
            arena, "%s '%s'",
            plan->instructions.items[does->first - 1].does.op == OP_REPEAT ? "while" : "if", name);
    case OP_REPEAT:
        return arena_printf(arena, "repeat '%s'", name);
    case OP_FAIL:
        return arena_printf(arena, "fail: %s", name);
    default:
        return NULL;
    }
}

flow_lines describe_flow(const struct plan *plan)
{
    flow_lines lines = {0};
    LIST(int) ends = {0}; // of the branches that have come to their `else`
    for (int at = 0, launches = 0; at <= plan->instructions.count; at++) {
        for (; ends.count && ends.items[ends.count - 1] == at; ends.count--)
            list_push(arena_of(plan), &lines, (struct flow_line){launches, "end if"});
        if (at == plan->instructions.count)
            break;
        const struct plan_instruction *instruction = &plan->instructions.items[at];
        const char *text = instruction_text(plan, at);
        if (text)
            list_push(arena_of(plan), &lines, (struct flow_line){launches, text});
        if (instruction->does.op == OP_SKIP && !instruction->text)
            list_push(arena_of(plan), &ends, instruction->does.first);
        if (instruction->does.op == OP_LAUNCH)
            launches += instruction->does.count;
    }
    return lines;
}

const char *amount(const struct plan *plan, int64_t count, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    double value = (double)count;
    int prefix = 0;
    for (; value >= 999.5; prefix++)
        value /= 1000;
    return arena_printf(arena_of(plan), "%.3g %s%s", value, prefixes[prefix], unit);
}

const char *operator_summary(const struct plan *plan, const struct report *report, size_t columns,
                             const char *line_break)
{
    struct text text = {.arena = arena_of(plan)};
    const origin_list *operators = &report->operators;
    size_t line_start = 0;
    for (int i = 0, run; i < operators->count; i += run) {
        const char *op = operators->items[i]->op;
        for (run = 1; i + run < operators->count && !strcmp(operators->items[i + run]->op, op);)
            run++;
        bool breaks = text.length - line_start + strlen(op) > columns;
        if (i > 0)
            text_printf(&text, ",%s", breaks ? line_break : " ");
        if (breaks)
            line_start = text.length;
        text_append(&text, op);
        if (run > 1)
            text_printf(&text, " x%d", run);
    }
    return operators->count ? text_string(&text) : "copy";
}

int64_t plan_flops(const struct plan *plan)
{
    int64_t flops = 0;
    list_each (launch, &plan->launches)
        flops += launch->flops;
    return flops;
}

static void explain_as_source(struct text *text, const struct plan *plan)
{
    struct text *users = arena_new(text->arena, struct text, (size_t)plan->programs.count);
    for (int launch = 0; launch < plan->launches.count; launch++) {
        struct text *own = &users[plan->launches.items[launch].program];
        own->arena = text->arena;
        text_printf(own, " %d", launch + 1);
    }
    for (int i = 0; i < plan->programs.count; i++)
        text_printf(text, "// ==== %s, for launch%s\n%s\n", plan->programs.items[i].name,
                    text_string(&users[i]), plan->programs.items[i].source);
}

const char *plan_explain(const struct plan *plan, enum explain_format format)
{
    static void (*const writers[])(struct text *, const struct plan *) = {
        [EXPLAIN_TEXT] = explain_as_text,
        [EXPLAIN_JSON] = explain_as_json,
        [EXPLAIN_SOURCE] = explain_as_source,
        [EXPLAIN_DOT] = explain_as_dot,
    };
    struct text text = {.arena = arena_of(plan)};
    writers[format](&text, plan);
    return text_string(&text);
}
