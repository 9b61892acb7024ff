#include "daemon/executor/admission.h"

#include "base/util.h"
#include "daemon/executor/device_buffers.h"
#include "daemon/executor/fences.h"
#include "daemon/executor/plan_choice.h"
#include "daemon/executor/refits.h"
#include "daemon/executor/run_request.h"
#include "daemon/executor/shapes.h"

#include <string.h>

static enum admission find_plan(struct run *run, struct error *error)
{
    struct installed_graph *graph = run->graph;
    if (!graph->workspace) {
        run->instance = graph->first.instance;
        return RUN_ADMITTED;
    }
    refit_shrink_if_due(run->session->executor, graph, monotonic_ns());
    if (graph->refit.is_underway)
        return RUN_WAITS;
    if (!shapes_gather(run, error))
        return RUN_REFUSED;
    if (run->refusal) {
        *error = *run->refusal;
        shapes_blame(graph, error);
        return RUN_REFUSED;
    }
    enum admission admission = plans_choose(run, error);
    if (admission != RUN_ADMITTED)
        return admission;
    instance_resize(run->instance, graph->shapes);
    return shapes_check_limit(run, error) ? RUN_ADMITTED : RUN_REFUSED;
}

// Adds it to its port's binding, which starts empty.
static void bind_plane(const struct run *run, const struct placed_port *tensor)
{
    struct binding *binding = &run->graph->bindings[tensor->port->index];
    struct host_plane *planes = run->graph->planes[tensor->port->index];
    struct binding part = tensor_bind(tensor);
    planes[tensor->plane_index] = (struct host_plane){part.region, tensor->plane};
    planes[tensor->plane_index].plane.offset = (int64_t)part.offset;
    binding->planes = planes;
    binding->plane_count++;
}

static bool bind_tensors(const struct run *run, struct error *error)
{
    for (int i = 0; i < run->tensor_count; i++) {
        const struct placed_port *tensor = &run->tensors[i];
        if (tensor->buffer && tensor->buffer->is_on_device && !device_tensor_check(tensor, error))
            return false;
        struct binding *binding = &run->graph->bindings[tensor->port->index];
        *binding = tensor->buffer && !tensor->plane.rows
                       ? tensor_bind(tensor)
                       : (struct binding){.is_unwanted = tensor->is_output && !tensor->is_given};
        binding->room = tensor->bytes;
    }
    each_placed (tensor, run)
        if (tensor->plane.rows)
            bind_plane(run, tensor);
    return true;
}

static enum admission grow_workspace(struct run *run, struct error *error)
{
    struct installed_graph *graph = run->graph;
    if (workspace_suffices(graph->workspace))
        return RUN_ADMITTED;
    if (!workspace_check(graph->workspace, error)) {
        shapes_blame(graph, error);
        return RUN_REFUSED;
    }
    refit_grow(run);
    return RUN_WAITS;
}

static enum admission find_workspace(struct run *run, struct error *error)
{
    struct installed_graph *graph = run->graph;
    instance_place(run->instance, graph->bindings, graph->bindings + graph->ports.inputs);
    return grow_workspace(run, error);
}

// Last, since the run may need jobs of its own before that.
static bool is_clear_of_jobs(struct executor *executor, struct installed_graph *graph)
{
    int64_t now_ns = monotonic_ns();
    if (!graph->apart_until_ns) {
        graph->apart_until_ns = now_ns + APART_NS;
        jobs_hold_until(executor->jobs, graph->apart_until_ns);
    }
    if (now_ns >= graph->apart_until_ns || !jobs_are_at_work(executor->jobs))
        return true;
    review_at(executor, graph->apart_until_ns);
    return false;
}

// Until the run has succeeded, its state is neither the old nor the new.
static void begin(struct run *run)
{
    struct installed_graph *graph = run->graph;
    if (run->resets)
        workspace_forget(graph->workspace);
    run->found_state = graph->state == STATE_HELD && !run->resets;
    if (graph->ports.states)
        graph->state = STATE_LOST;
    const struct config *config = &run->session->executor->config;
    instance_limit(run->instance, (struct run_limits){config->tensor_bytes, config->loop_trips});
    instance_begin(run->instance, graph->bindings, graph->bindings + graph->ports.inputs,
                   run->profile);
    graph->started = run;
}

enum admission run_admit(struct run *run, struct error *error)
{
    if (run->graph->first.failure) {
        graph_can_run(run->graph, error);
        return RUN_REFUSED;
    }
    enum admission admission = find_plan(run, error);
    if (admission != RUN_ADMITTED || run->only_prepares)
        return admission;
    if (!shapes_check_rooms(run, false, error))
        return RUN_REFUSED;
    if ((admission = fences_await(run, error)) != RUN_ADMITTED)
        return admission;
    if (!bind_tensors(run, error))
        return RUN_REFUSED;
    if (run->graph->workspace && (admission = find_workspace(run, error)) != RUN_ADMITTED)
        return admission;
    if (run->graph->is_suspected && !is_clear_of_jobs(run->session->executor, run->graph))
        return RUN_WAITS;
    begin(run);
    return RUN_ADMITTED;
}

enum admission run_put_back(struct run *run, enum step lack, struct error *error)
{
    struct installed_graph *graph = run->graph;
    graph->started = NULL;
    graph->state = run->found_state ? STATE_HELD : STATE_NEW;
    // What `keep` has dropped may have been written over.
    memcpy(graph->state_shapes, graph->shapes, (size_t)graph->ports.inputs * sizeof *graph->shapes);
    if (lack == STEP_LACKS_MEMORY)
        return grow_workspace(run, error);
    if (lack == STEP_LACKS_ROOM)
        return shapes_check_rooms(run, true, error) ? RUN_ADMITTED : RUN_REFUSED;
    plans_pass_over(run);
    return RUN_ADMITTED;
}
