#include "codegen/explain/report.h"
#include "graph/sizes/describe.h"

#include <inttypes.h>
#include <string.h>

enum { COLUMNS = 84, MOST_SHOWN_INPUTS = 4 };
#define INDENT "              "

static void append_nodes(struct text *text, const struct plan *plan, const struct report *report)
{
    size_t line_start = text->length;
    bool is_first = true;
    list_each (origin, &report->operators) {
        if (!(*origin)->name || !*(*origin)->name)
            continue;
        const char *name = printable(plan, (*origin)->name);
        bool breaks = text->length - line_start + strlen(name) > COLUMNS + strlen(INDENT);
        text_append(text, is_first ? "      nodes   " : breaks ? ",\n" INDENT : ", ");
        if (breaks && !is_first)
            line_start = text->length - strlen(INDENT);
        text_append(text, name);
        is_first = false;
    }
    text_append(text, is_first ? "" : "\n");
}

static void append_tensors(struct text *text, const struct plan *plan, const struct report *report,
                           bool written)
{
    const char *separator = "";
    int64_t weight_bytes = 0;
    list_each (argument, report->arguments) {
        const struct tensor *tensor = argument->tensor;
        if (!(written ? argument->is_written : argument->is_read) || !tensor->node)
            continue;
        if (tensor->space == SPACE_WEIGHTS) {
            weight_bytes += tensor_bytes(tensor).literal;
            continue;
        }
        text_printf(text, "%s%s", separator, tensor_name(plan, tensor));
        separator = ", ";
    }
    if (weight_bytes)
        text_printf(text, "%s%s of weights", separator, amount(plan, weight_bytes, "B"));
    else if (!*separator)
        text_append(text, "nothing");
}

static void append_launch(struct text *text, const struct plan *plan, const struct report *report)
{
    text_printf(text, "\n%4d  %s\n", report->number,
                operator_summary(plan, report, COLUMNS, "\n      "));
    append_nodes(text, plan, report);
    if (kernel_is_auxiliary(report->kernel))
        text_append(text, "      serves  a later launch, as a step of its method\n");
    if (report->apart_from)
        text_printf(text, "      apart   from %d: %s\n", report->apart_from,
                    report->kernel->why_new);
    if (report->problem)
        text_printf(text, "      method  %s\n", report->problem->schedule);
    text_printf(text, "      kernel  %s, %" PRId64 " groups of %d, %s, %s\n", report->launch->name,
                report->launch->groups, report->launch->group_size,
                amount(plan, report->launch->flops, "FLOP"),
                amount(plan, report->launch->bytes, "B"));
    if (report->program->bodies)
        text_printf(text, "      within  %s\n", report->program->name);
    text_append(text, "      data    ");
    append_tensors(text, plan, report, false);
    text_append(text, " -> ");
    append_tensors(text, plan, report, true);
    text_append(text, "\n");
}

static void append_memory(struct text *text, const struct plan *plan)
{
    tensor_list temporaries = temporaries_of(plan);
    if (temporaries.count)
        text_printf(text, "\nMemory plan\n%8s %12s %12s %11s  %-8s %s\n", "tensor", "offset",
                    "bytes", "launches", "dtype", "shape, as stored");
    list_each (item, &temporaries) {
        const struct tensor *tensor = *item;
        const struct block *block = &tensor->block;
        text_printf(
            text, "%8s %12" PRId64 " %12" PRId64 " %11s  %-8s %s\n", tensor_name(plan, tensor),
            size_example(block->open_offset), size_example(tensor_bytes(tensor)),
            arena_printf(text->arena, "%d-%d", tensor->planning->first_launch + block->first + 1,
                         tensor->planning->first_launch + block->last + 1),
            dtype_name(tensor->dtype), stored_shape(plan, tensor));
    }
}

static void append_conditions(struct text *text, const struct plan *plan)
{
    const struct sizes *sizes = plan->planning->graph->sizes;
    if (!sizes)
        return;
    condition_texts conditions = describe_conditions(text->arena, sizes);
    list_each (condition, &conditions)
        text_printf(text, "%-8s %s\n", condition == conditions.items ? "Where" : "",
                    printable(plan, *condition));
    int count = 0;
    list_each (input, &plan->inputs)
        if (input->open_axes && count++ < MOST_SHOWN_INPUTS)
            text_printf(text, "%s %s=%s", count > 1 ? "," : "Figures  are for",
                        printable(plan, input->name), shape_text(&input->shape).string);
    text_append(text, count > MOST_SHOWN_INPUTS ? ", and so on\n" : count ? "\n" : "");
    if (plan->instructions.count)
        text_append(
            text, "Flow     figures count each block once, with a guess for each size from data\n");
}

void explain_as_text(struct text *text, const struct plan *plan)
{
    text_printf(text, "Device   %s\n", printable(plan, plan->planning->target.name));
    text_printf(text, "Kernels  %d fused, in %d launches of %d programs; %s\n", plan->kernels,
                plan->launches.count, plan->programs.count, amount(plan, plan_flops(plan), "FLOP"));
    text_printf(text, "Memory   %s of weights; an arena of %s, with at most %s live\n",
                amount(plan, plan->weight_bytes, "B"), amount(plan, plan->arena_bytes, "B"),
                amount(plan, plan->live_bytes, "B"));
    append_conditions(text, plan);
    if (plan->problems.count)
        text_append(
            text, "Methods  m0 by n0 is the tile of one work-item; docs/targets.md has the rest\n");
    flow_lines lines = describe_flow(plan);
    for (int launch = 0, line = 0; launch <= plan->launches.count; launch++) {
        for (; line < lines.count && lines.items[line].launches == launch; line++)
            text_printf(text, "%s  --  %s\n",
                        line && lines.items[line - 1].launches == launch ? "" : "\n",
                        lines.items[line].text);
        if (launch == plan->launches.count)
            break;
        struct report report = report_of(plan, launch);
        append_launch(text, plan, &report);
    }
    append_memory(text, plan);
}
