#include "base/drivers.h"
#include "codegen/explain/report.h"
#include "codegen/refusals.h"
#include "graph/sizes/describe.h"

#include <jansson.h>
#include <stdlib.h>

static json_t *shape_json(const struct extents *shape)
{
    json_t *dims = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        json_array_append_new(dims, json_integer(size_example(shape->dims[axis])));
    return dims;
}

static json_t *operators_json(const struct plan *plan, const struct report *report)
{
    json_t *operators = json_array();
    list_each (origin, &report->operators)
        json_array_append_new(operators, json_pack("{ss ss}", "op", (*origin)->op, "name",
                                                   printable(plan, origin_name(*origin))));
    return operators;
}

static json_t *tensors_json(const struct plan *plan, const struct report *report, bool written)
{
    json_t *names = json_array();
    list_each (argument, report->arguments) {
        const struct tensor *tensor = argument->tensor;
        if ((written ? argument->is_written : argument->is_read) && tensor->node &&
            tensor->space != SPACE_WEIGHTS)
            json_array_append_new(names, json_string(tensor_name(plan, tensor)));
    }
    return names;
}

static json_t *launch_json(const struct plan *plan, const struct report *report)
{
    const struct plan_launch *launch = report->launch;
    const struct plan_problem *problem = report->problem;
    return json_pack("{ss so so? ss? ss? ss? sb sI si sI sI so so ss?}", "name",
                     report->launch->name, "operators", operators_json(plan, report), "apart_from",
                     report->apart_from ? json_integer(report->apart_from) : NULL, "apart_because",
                     report->kernel->why_new, "problem", problem ? problem->key : NULL, "schedule",
                     problem ? problem->schedule : NULL, "auxiliary",
                     kernel_is_auxiliary(report->kernel), "groups", (json_int_t)launch->groups,
                     "group_size", report->launch->group_size, "flops", (json_int_t)launch->flops,
                     "bytes", (json_int_t)launch->bytes, "reads", tensors_json(plan, report, false),
                     "writes", tensors_json(plan, report, true), "chain",
                     report->program->bodies ? report->program->name : NULL);
}

static json_t *temporary_json(const struct plan *plan, const struct tensor *tensor)
{
    return json_pack("{ss ss so sI sI si si}", "name", tensor_name(plan, tensor), "dtype",
                     dtype_name(tensor->dtype), "shape",
                     shape_json(tensor->node ? &tensor->node->shape : &EXTENTS(tensor->count)),
                     "offset", (json_int_t)size_example(tensor->block.open_offset), "bytes",
                     (json_int_t)size_example(tensor_bytes(tensor)), "first_launch",
                     tensor->planning->first_launch + tensor->block.first + 1, "last_launch",
                     tensor->planning->first_launch + tensor->block.last + 1);
}

static void add_conditions(json_t *document, const struct plan *plan)
{
    const struct graph *graph = plan->planning->graph;
    condition_texts texts = describe_conditions(graph->arena, graph->sizes);
    json_t *conditions = json_array(), *example = json_object();
    list_each (text, &texts)
        json_array_append_new(conditions, json_string(printable(plan, *text)));
    list_each (input, &plan->inputs) {
        struct extents shape = extents_of(&input->shape);
        json_object_set_new(example, printable(plan, input->name), shape_json(&shape));
    }
    json_object_set_new(document, "conditions", conditions);
    json_object_set_new(document, "example", example);
}

static json_t *flow_json(const struct plan *plan)
{
    json_t *flow = json_array();
    flow_lines lines = describe_flow(plan);
    list_each (line, &lines)
        json_array_append_new(
            flow, json_pack("{si ss}", "after_launch", line->launches, "step", line->text));
    return flow;
}

static json_t *refusals_json(const struct plan *plan)
{
    json_t *all = json_array();
    refusal_list refusals =
        refusals_listed(plan->planning->graph->arena, plan->planning->options.refusals);
    list_each (refusal, &refusals)
        json_array_append_new(all, json_pack("{ss ss ss}", "name", printable(plan, refusal->name),
                                             "choice", printable(plan, refusal->choice), "reason",
                                             printable(plan, refusal->reason)));
    return all;
}

void explain_as_json(struct text *text, const struct plan *plan)
{
    json_t *launches = json_array(), *temporaries = json_array();
    for (int launch = 0; launch < plan->launches.count; launch++) {
        struct report report = report_of(plan, launch);
        json_array_append_new(launches, launch_json(plan, &report));
    }
    tensor_list tensors = temporaries_of(plan);
    list_each (tensor, &tensors)
        json_array_append_new(temporaries, temporary_json(plan, *tensor));
    json_t *document = json_pack(
        "{ss si si sI sI sI sI so so}", "device", printable(plan, plan->planning->target.name),
        "kernels", plan->kernels, "programs", plan->programs.count, "flops",
        (json_int_t)plan_flops(plan), "weight_bytes", (json_int_t)plan->weight_bytes, "arena_bytes",
        (json_int_t)plan->arena_bytes, "live_bytes", (json_int_t)plan->live_bytes, "launches",
        launches, "temporaries", temporaries);
    json_object_set_new(document, "build_options",
                        json_string(target_build_options(&plan->planning->target).text));
    json_object_set_new(document, "refused", refusals_json(plan));
    if (plan->planning->graph->sizes)
        add_conditions(document, plan);
    if (plan->instructions.count)
        json_object_set_new(document, "flow", flow_json(plan));
    char *dumped = json_dumps(document, JSON_INDENT(2));
    if (!dumped)
        out_of_memory();
    text_printf(text, "%s\n", dumped);
    free(dumped);
    json_decref(document);
}
