#include "daemon/helper/ports.h"

#include "executable/executable.h"

static void put_type(struct message *result, const struct plan_port *port)
{
    put_string(result, "dtype", dtype_name(port->dtype));
    open_array(result, "shape");
    for (int axis = 0; axis < port->shape.rank; axis++) {
        bool is_open = port->open_axes >> axis & 1;
        if (is_open && port->axis_names[axis])
            put_string(result, NULL, port->axis_names[axis]);
        else
            put_int(result, NULL, is_open ? -1 : port->shape.dims[axis]);
    }
    close_nested(result);
}

static void put_ports(struct message *result, const char *key, const struct plan_port *ports,
                      int count, bool are_open)
{
    open_array(result, key);
    for (const struct plan_port *port = ports; count-- > 0; port++) {
        if (port->is_state)
            continue;
        open_map(result, NULL);
        put_string(result, "name", port->name);
        put_type(result, port);
        if (!port->open_axes && !are_open)
            put_int(result, "bytes", port->bytes);
        close_nested(result);
    }
    close_nested(result);
}

static void put_state(struct message *result, const struct plan *plan)
{
    int count = 0;
    list_each (input, &plan->inputs) {
        if (!input->is_state)
            continue;
        if (count++ == 0)
            open_array(result, "state");
        open_map(result, NULL);
        put_string(result, "input", input->name);
        put_string(result, "output", plan->outputs.items[input->partner].name);
        put_type(result, input);
        if (input->append_axis >= 0)
            put_int(result, "axis", input->append_axis);
        close_nested(result);
    }
    if (count)
        close_nested(result);
}

void describe_ports(struct message *result, const struct plan *plan)
{
    put_ports(result, "inputs", plan->inputs.items, plan->inputs.count, false);
    // Even a scalar may have another rank at other sizes, as after a Squeeze.
    put_ports(result, "outputs", plan->outputs.items, plan->outputs.count, plan_is_open(plan));
    put_state(result, plan);
}
