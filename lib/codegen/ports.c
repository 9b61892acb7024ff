#include "codegen/ports.h"

#include "base/util.h"
#include "executable/executable.h"
#include "graph/sizes/polynomial.h"

#include <string.h>

static struct plan_port port_of(const struct port *port, bool is_input, int number,
                                struct open_fields *const *fields)
{
    const struct port_traits *traits = &port->traits;
    const struct extents *stored = &port->node->shape;
    struct plan_port result = {port->name,
                               port->node->dtype,
                               .shape.rank = stored->rank,
                               .open_axes = traits->open_axes,
                               .is_state = traits->is_state,
                               .partner = traits->partner,
                               .append_axis = traits->append_axis};
    memcpy(result.axis_names, traits->axis_names, sizeof result.axis_names);
    struct size bytes = size_mul(node_count(port->node), (int64_t)dtype_size(result.dtype));
    result.bytes = set_field(fields[size_has_data(bytes)],
                             is_input ? FIELD_INPUT_BYTES : FIELD_OUTPUT_BYTES, number, 0, bytes);
    int outermost = traits->is_state ? (int)max64(traits->append_axis, 0) : 0;
    for (int axis = 0; axis < stored->rank; axis++) {
        struct size extent = stored->dims[axis == outermost ? 0 : axis + (axis < outermost)];
        result.data_axes |= (unsigned)size_has_data(extent) << axis;
        result.shape.dims[axis] =
            set_field(fields[size_has_data(extent)],
                      is_input ? FIELD_INPUT_EXTENT : FIELD_OUTPUT_EXTENT, number, axis, extent);
    }
    return result;
}

void add_ports(const struct graph *graph, struct open_fields *from_shapes,
               struct open_fields *from_data, struct plan *plan)
{
    struct open_fields *const fields[] = {from_shapes, from_data};
    for (int i = 0; i < graph->inputs.count; i++)
        list_push(graph->arena, &plan->inputs, port_of(&graph->inputs.items[i], true, i, fields));
    for (int i = 0; i < graph->outputs.count; i++)
        list_push(graph->arena, &plan->outputs,
                  port_of(&graph->outputs.items[i], false, i, fields));
    if (graph->sizes && graph->sizes->fixes_data)
        list_each (output, &plan->outputs)
            output->data_axes |= output->is_state ? 0 : (1U << output->shape.rank) - 1;
}

void open_outputs(struct plan *plan)
{
    list_each (output, &plan->outputs)
        plan->depends_on_data |= output->data_axes != 0;
    list_each (instruction, &plan->instructions)
        plan->depends_on_data |= instruction->sizes.conditions.count > 0;
    if (plan_is_open(plan))
        list_each (output, &plan->outputs)
            output->open_axes = (1U << output->shape.rank) - 1;
}
