// An executor's job: a compiled graph installed on the device, and its runs.
//
// One thread at a time runs a device's instances. Others may install and release meanwhile.
#pragma once

#include "device/region.h"
#include "device/weights.h"
#include "executable/plan.h"
#include "run/workspace.h"

// Takes an executable and the place of each of its weights. The descriptors stay the caller's.
// Reserves all that runs need, and shares equal weights and programs with the device's other
// instances. Never compiles. Adds to `progress`, which may be NULL, with each program, weight and
// kernel.
//
// ERROR_LIMIT_EXCEEDED: out of device memory. ERROR_COMPILE_FAILED: the binaries are another
// driver's, or were refused; see rebuild.h. ERROR_DEVICE_LOST: the process should be replaced.
struct instance *instance_install(struct device *device, int executable_fd,
                                  const struct weight_place *weights, _Atomic int64_t *progress,
                                  struct error *error);
// The same for one of a model's plans, which reserves nothing. Its state lies in the workspace,
// which must outlive it, and which the caller refits for each run.
struct instance *instance_install_in(struct workspace *workspace, int executable_fd,
                                     const struct weight_place *weights, _Atomic int64_t *progress,
                                     struct error *error);
// Between steps, this also abandons a run. Accepts NULL.
void instance_release(struct instance *instance);

// False where installing it would make the driver compile, which a helper should do first.
bool executable_is_finished(const struct device *device, int executable_fd);

// The ports and launches (labels, flops, bytes; programs[launch->program].name is the kernel's).
const struct plan *instance_plan(const struct instance *instance);

// For shapes that the plan accepts, between the runs of an instance in a shared workspace.
void instance_resize(struct instance *instance, const struct shape *inputs);

// Where a tensor lies. The caller has checked its bounds and overlaps. An empty one needs no
// memory, and nor does a state in a shared workspace.
struct binding {
    struct region *region; // in the host's memory
    size_t offset;
    int64_t room;                // of an output
    const struct buffer *buffer; // or in the device's
    bool is_unwanted;            // an output that is neither stored nor copied
    // Or, for an input, in several parts or with gaps. The list must outlive the run.
    const struct host_plane *planes;
    int plane_count;
};

// Sets what the workspace needs for a run with a binding for each port, in the plan's order.
void instance_place(struct instance *instance, const struct binding *inputs,
                    const struct binding *outputs);
// Begins such a run, for which the workspace suffices, and copies the bindings. A workspace has one
// run at a time: beginning another abandons it. Other instances may run between its steps.
void instance_begin(struct instance *instance, const struct binding *inputs,
                    const struct binding *outputs, bool profile);

// For what only a run of a plan with instructions can tell. 0 is no limit.
struct run_limits {
    int64_t tensor_bytes, trips;
};
void instance_limit(struct instance *instance, struct run_limits limits);

enum step {
    STEP_MORE,
    STEP_DONE,
    STEP_FAILED,
    // These end a run of a plan with instructions, and leave the state and the draws as they were.
    STEP_LACKS_MEMORY, // the workspace now says what it needs
    STEP_LACKS_ROOM,   // for an output; the plan has the shapes of all
    STEP_LACKS_PLAN,   // what it has learned does not meet this one's conditions
};

// Enqueues about `budget_ns` of the run's device time (0: all that is left), and waits for it.
// A longer launch is cut along its grid. Estimates are learned from earlier steps. Allocates
// nothing. After a failure with ERROR_DEVICE_LOST the process should be replaced. The step leaves
// room on the device for `peers` others.
enum step instance_step(struct instance *instance, int peers, int64_t budget_ns,
                        struct error *error);

// The same in two halves, so that other instances can have steps on other streams meanwhile. Both
// take the same `error`, and nothing else may be done to the instance between them.
void instance_enqueue(struct instance *instance, int stream, int peers, int64_t budget_ns,
                      struct error *error);
// `share_ns` is the step's part of the time since it began, or INT64_MAX if it has been alone.
enum step instance_await(struct instance *instance, int64_t share_ns, struct error *error);
// Between the two: lets the device go on unwatched. Returns how long that should take it, if alone.
int64_t instance_leave(struct instance *instance);
// After that: whether instance_await would have to wait.
bool instance_is_busy(const struct instance *instance);

// What the run had learned when it stopped.
void instance_list_registers(const struct instance *instance,
                             void (*visit)(void *context, int64_t key, int64_t value),
                             void *context);

// By the device's clock, from the start of the run's first launch.
struct launch_time {
    int64_t start_ns, duration_ns;
};

// One for each launch of the last run, if that was begun with `profile`.
const struct launch_time *instance_profile(const struct instance *instance);

// Equal for daemons that can use each other's binaries.
struct digest code_compatibility(const struct target *target);
