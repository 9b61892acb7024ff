// A Graphviz picture: a box for each launch, and an arrow for each tensor between them.
#include "codegen/explain/report.h"

#include <string.h>

enum { COLUMNS = 36, LONGEST_NAME = 44 };

typedef LIST(int) launch_numbers;

// Long names differ at their ends.
static const char *quoted(struct arena *arena, const char *name)
{
    struct text text = {.arena = arena};
    size_t length = strlen(name);
    if (length > LONGEST_NAME) {
        text_append(&text, "...");
        for (name += length - LONGEST_NAME; (*name & 0xc0) == 0x80;)
            name++;
    }
    for (; *name; name++)
        text_printf(&text, "%s%c", *name == '"' || *name == '\\' ? "\\" : "", *name);
    return text_string(&text);
}

static void append_port(struct text *text, const struct plan *plan, const char *kind, int number,
                        const struct plan_port *port)
{
    text_printf(text, "  %s%d [shape=ellipse, fillcolor=\"#eeeeee\", label=\"%s\\n%s %s\"];\n",
                kind, number, quoted(text->arena, printable(plan, port->name)),
                dtype_name(port->dtype), shape_text(&port->shape).string);
}

static const char *colour_of(const struct kernel *kernel)
{
    if (kernel_is_auxiliary(kernel))
        return "#f5f5f5";
    return kernel->root ? "#d6e6f7" : kernel->reduced ? "#fbe5c8" : "#dcf0d5";
}

// The node that a reader would look for: the root's or the reduction's, else the first.
static const struct origin *main_operator(const struct report *report)
{
    list_each (member, &report->kernel->members)
        if (member->node->primitive >= PRIM_REDUCE && member->node->origin)
            return member->node->origin;
    return report->operators.count ? report->operators.items[0] : NULL;
}

static void append_box(struct text *text, const struct plan *plan, const struct report *report)
{
    const struct origin *origin = main_operator(report);
    text_printf(text, "  k%d [fillcolor=\"%s\", label=\"%d: %s\\n", report->number,
                colour_of(report->kernel), report->number,
                operator_summary(plan, report, COLUMNS, "\\n"));
    if (origin && origin->name && *origin->name)
        text_printf(text, "%s\\n", quoted(text->arena, printable(plan, origin->name)));
    const char *name = report->launch->name, *end = strrchr(name, '_');
    int kind = (int)((const char *)memrchr(name, '_', (size_t)(end - name)) - name);
    text_printf(text, "%.*s, %s\"];\n", kind, name, amount(plan, report->launch->flops, "FLOP"));
}

// A variable is drawn as a further output.
static void append_port_arrow(struct text *text, const struct plan *plan,
                              const struct report *report, const struct tensor *tensor)
{
    int number = variable_of(tensor), output = number - plan->inputs.count;
    const char *port = arena_printf(text->arena, "%s%d", output < 0 ? "input" : "output",
                                    output < 0 ? number : output);
    if (tensor->space == SPACE_INPUT)
        text_printf(text, "  %s -> k%d;\n", port, report->number);
    else
        text_printf(text, "  k%d -> %s;\n", report->number, port);
}

static void append_arrows(struct text *text, const struct plan *plan, const struct report *report,
                          launch_numbers *writers)
{
    list_each (argument, report->arguments) {
        const struct tensor *tensor = argument->tensor;
        if (tensor->space == SPACE_INPUT || tensor->space == SPACE_OUTPUT)
            append_port_arrow(text, plan, report, tensor);
        if (tensor->space != SPACE_ARENA || !tensor->node)
            continue;
        if (argument->is_read)
            list_each (writer, &writers[tensor->number])
                text_printf(text, "  k%d -> k%d [label=\" %s\"];\n", *writer, report->number,
                            stored_shape(plan, tensor));
        if (argument->is_written)
            list_push(text->arena, &writers[tensor->number], report->number);
    }
}

void explain_as_dot(struct text *text, const struct plan *plan)
{
    text_append(text,
                "digraph plan {\n  ranksep=0.12;\n"
                "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
                "  edge [fontname=Helvetica, fontsize=9, arrowsize=0.7];\n");
    for (int i = 0; i < plan->inputs.count; i++)
        append_port(text, plan, "input", i, &plan->inputs.items[i]);
    for (int i = 0; i < plan->outputs.count; i++)
        append_port(text, plan, "output", i, &plan->outputs.items[i]);
    for (int i = plan->inputs.count + plan->outputs.count; i < plan->lifetimes.count; i++)
        text_printf(text, "  output%d [shape=ellipse, fillcolor=white, label=\"%s\"];\n",
                    i - plan->inputs.count, variable_name(plan, i));
    launch_numbers *writers =
        arena_new(text->arena, launch_numbers, (size_t)temporaries_of(plan).count + 1);
    for (int launch = 0; launch < plan->launches.count; launch++) {
        struct report report = report_of(plan, launch);
        append_box(text, plan, &report);
        append_arrows(text, plan, &report, writers);
    }
    text_append(text, "}\n");
}
