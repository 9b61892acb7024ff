// Plans and runs graphs for the Python tests, with what the daemon's protocol leaves out: another
// device's target, forced schedules and guard zones. Requests are frames on standard input, a
// socket.
//
// Request: graph, and optionally target, half, unfused, plain, schedules (problem key to schedule),
// source, guards, separate, split. With `inputs` (name to bytes) it runs; without, it only plans.
// With `offline` and a target it needs no device, and also packs the weights, unless `recipes`
// asks how each is made. A plan with instructions needs `results`: the shape that each output
// should have, for which it gets exactly the room. probe_sizes.c serves requests that have `sizes`.
// A model's `file`, with its `shapes`, may stand for the graph. `preamble` goes before each
// program's source, and `once` leaves out the second run. `unchained` plans again as if the driver
// had refused a chain's kernel, `profile` asks for each launch's time, and `peers` is a count of
// other runs to leave room for.
#include "tests/tools/sweep/probe.h"

#include "base/util.h"
#include "codegen/planner.h"
#include "codegen/planning.h"
#include "codegen/refusals.h"
#include "ops/lower.h"
#include "passes/hash.h"
#include "weights/pack.h"
#include "weights/recipe.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct device *device;

bool flag(const struct job *job, const char *key)
{
    bool value = false;
    as_bool(map_get(job->request, key), &value);
    return value;
}

static bool need_device(struct job *job)
{
    if (!device)
        device =
            device_open(&(struct device_options){.selector = getenv("OPFUSE_DEVICE")}, &job->error);
    job->device = device;
    return device;
}

// Leaves another device's target only what this one can run. Kernels emulate halves and subgroups.
static void restrict_to(struct target *target, const struct target *real)
{
    target->has_fp64 &= real->has_fp64;
    target->has_images &= real->has_images;
    target->emulates_dots = target->dot_product != real->dot_product;
    target->ptx_version = (int)min64(target->ptx_version, real->ptx_version);
    target->max_group_size = (int)min64(target->max_group_size, real->max_group_size);
    target->max_image_width = (int)min64(target->max_image_width, real->max_image_width);
    target->max_image_height = (int)min64(target->max_image_height, real->max_image_height);
    target->max_parameter_bytes =
        (int)min64(target->max_parameter_bytes, real->max_parameter_bytes);
    target->local_bytes = min64(target->local_bytes, real->local_bytes);
}

static bool choose_target(struct job *job)
{
    char name[64];
    bool is_named = as_string(map_get(job->request, "target"), name, sizeof name);
    if (is_named && !target_from_name(name, &job->target))
        return fail(&job->error, ERROR_BAD_REQUEST, "no target is called %s", name);
    if (is_named && flag(job, "offline"))
        return true;
    if (!need_device(job))
        return false;
    if (is_named)
        restrict_to(&job->target, device_target(device));
    else
        job->target = *device_target(device);
    return true;
}

static const char *forced_schedule(void *context, const char *key)
{
    struct job *job = context;
    const msgpack_object *text = map_get(map_get(job->request, "schedules"), key);
    return text ? arena_string(&job->arena, text->via.str.ptr, text->via.str.size) : NULL;
}

static int64_t cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static const char *replaced(struct arena *arena, const char *text, const char *old, const char *new)
{
    const char *found = strstr(text, old);
    return found ? arena_printf(arena, "%.*s%s%s", (int)(found - text), text, new,
                                found + strlen(old))
                 : text;
}

// Makes up for what another GPU's kernels rely on, and this device's driver lacks.
static const char *adapted(struct job *job, const char *source)
{
    enum driver_kind driver = device_target(job->device)->driver_kind;
    // Its native functions are far rougher than a GPU's.
    if (driver == DRIVER_INTEL_CPU && !job->target.is_cpu)
        return arena_printf(&job->arena,
                            "#define native_exp2(x) exp2(x)\n#define native_recip(x) (1 / (x))\n%s",
                            source);
    if (driver != DRIVER_LLVMPIPE)
        return source;
    // Mesa refuses some loops that have this hint. And unlike its GPUs, llvmpipe makes calls, and
    // crashes on a barrier within one.
    source = replaced(&job->arena, source, "_Pragma(\"unroll 1\")", "");
    return replaced(&job->arena, source, "#define INLINE static\n",
                    "#define INLINE static __attribute__((always_inline))\n");
}

static void edit_sources(struct job *job)
{
    const msgpack_object *preamble = map_get(job->request, "preamble");
    list_each (program, &job->plan.programs) {
        if (job->device && job->target.driver_kind != device_target(job->device)->driver_kind)
            program->source = adapted(job, program->source);
        if (preamble)
            program->source = arena_printf(&job->arena, "%.*s%s", (int)preamble->via.str.size,
                                           preamble->via.str.ptr, program->source);
    }
}

static bool refuse_a_chain(struct job *job)
{
    const char *refusals = "";
    for (int i = 0; i < job->plan.programs.count; i++)
        if (job->plan.programs.items[i].bodies &&
            refusals_add(&job->arena, &refusals, &job->plan, i, 0, "the request says so"))
            job->refusals = refusals;
    return job->refusals;
}

bool make_plan(struct job *job, const msgpack_object *example)
{
    struct lower_request lower = {.shapes = map_get(job->request, "shapes"),
                                  .example = example,
                                  .state = map_get(job->request, "state")};
    if (!find_document(job, &lower))
        return false;
    struct graph *graph = lower_document(&job->arena, &lower, &(name_list){0}, &job->error);
    if (!graph)
        return false;
    struct plan_options options = {
        .target = &job->target,
        .precision = precision_on(&job->target, flag(job, "fast")   ? PRECISION_F16_FAST
                                                : flag(job, "half") ? PRECISION_F16
                                                                    : PRECISION_F32),
        .unfused = flag(job, "unfused"),
        .plain = flag(job, "plain"),
        .find_schedule = forced_schedule,
        .context = job,
        .refusals = job->refusals,
    };
    job->hash = graph_hash(graph, options.precision, options.unfused);
    job->plan = (struct plan){0};
    if (!plan_graph(graph, &options, &job->plan))
        return false;
    if (flag(job, "unchained") && !job->refusals && refuse_a_chain(job))
        return make_plan(job, example);
    edit_sources(job);
    return true;
}

static void describe_problems(struct job *job, const char *key, const problem_list *problems)
{
    open_array(job->reply, key);
    list_each (problem, problems) {
        open_map(job->reply, NULL);
        put_string(job->reply, "key", problem->key);
        put_string(job->reply, "schedule", problem->schedule);
        open_array(job->reply, "legal");
        schedule_names legal = problem_schedules(&job->arena, problem->problem);
        list_each (name, &legal)
            put_string(job->reply, NULL, *name);
        close_nested(job->reply);
        close_nested(job->reply);
    }
    close_nested(job->reply);
}

static void describe_plan(struct job *job)
{
    const struct plan *plan = &job->plan;
    put_string(job->reply, "hash", job->hash.hex);
    if (job->device) {
        put_string(job->reply, "platform", device_target(job->device)->platform);
        put_string(job->reply, "device", device_target(job->device)->name);
    }
    put_int(job->reply, "plan_bytes", (int64_t)job->arena.total_bytes);
    put_int(job->reply, "kernels", plan->kernels);
    put_int(job->reply, "launches", plan->launches.count);
    int64_t flops = 0, levels = 0;
    list_each (launch, &plan->launches) {
        flops += launch->flops;
        levels += launch->level == launch - plan->launches.items;
    }
    put_int(job->reply, "levels", levels);
    put_int(job->reply, "flops", flops);
    put_int(job->reply, "arena_bytes", plan->arena_bytes);
    put_int(job->reply, "live_bytes", plan->live_bytes);
    open_array(job->reply, "programs");
    list_each (program, &plan->programs)
        put_string(job->reply, NULL, flag(job, "source") ? program->source : program->name);
    close_nested(job->reply);
    describe_problems(job, "problems", &plan->problems);
    describe_problems(job, "apart", &plan->apart);
}

static void describe_weights(struct job *job)
{
    struct originals originals = {{.arena = &job->arena}};
    constant_list constants = plan_constants(&job->plan);
    open_array(job->reply, "weights");
    list_each (constant, &constants) {
        const struct node *node = constant->node;
        struct recipe recipe = recipe_of(&originals, constant->node, constant->dtype);
        struct digest key;
        recipe_read(&recipe, NULL, &key, &job->error);
        open_map(job->reply, NULL);
        put_string(job->reply, "recipe", key.hex);
        put_string(job->reply, "dtype", dtype_name(constant->dtype));
        put_string(job->reply, "shape", extents_text(&node->shape).string);
        put_int(job->reply, "bytes", typical_count(node) * (int64_t)dtype_size(constant->dtype));
        close_nested(job->reply);
    }
    close_nested(job->reply);
}

static const void **find_inputs(struct job *job, const struct plan *plan,
                                const msgpack_object *feeds)
{
    const void **inputs = arena_new(&job->arena, const void *, plan->inputs.count + 1);
    for (int i = 0; i < plan->inputs.count; i++) {
        const struct plan_port *port = &plan->inputs.items[i];
        const msgpack_object *bytes = map_get(feeds, port->name);
        if (!bytes || bytes->type != MSGPACK_OBJECT_BIN || bytes->via.bin.size != port->bytes) {
            fail(&job->error, ERROR_BAD_REQUEST, "input %s is missing or misfits", port->name);
            return NULL;
        }
        inputs[i] = bytes->via.bin.ptr;
    }
    return inputs;
}

static void put_tensor(struct message *reply, const struct plan_port *port, const void *bytes)
{
    open_map(reply, port->name);
    put_string(reply, "dtype", dtype_name(port->dtype));
    put_int(reply, "append_axis", port->is_state ? port->append_axis : -1);
    if (bytes)
        put_binary(reply, "data", bytes, (size_t)port->bytes);
    open_array(reply, "shape");
    for (int d = 0; d < port->shape.rank; d++)
        put_int(reply, NULL, port->shape.dims[d]);
    close_nested(reply);
    close_nested(reply);
}

static bool put_profile(struct job *job, struct direct *direct)
{
    const struct launch_time *times = direct_profile(direct, &job->error);
    open_array(job->reply, "times_ns");
    for (int i = 0; times && i < direct_plan(direct)->launches.count; i++)
        put_int(job->reply, NULL, times[i].duration_ns);
    close_nested(job->reply);
    return times;
}

// Twice, since a second run meets whatever the first left in the arena.
static bool run_twice(struct job *job, const struct plan *plan, struct code **codes,
                      const void *const *inputs, void *const *outputs)
{
    struct direct_options options = {
        .guards = flag(job, "guards"),
        .separate = flag(job, "separate"),
        .split = flag(job, "split"),
        .peers = (int)map_int(job->request, "peers", 0),
        .codes = codes,
    };
    struct direct *direct = direct_open(device, plan, &options, &job->error);
    if (!direct)
        return false;
    bool ok = true;
    for (int run = 0; ok && run < (flag(job, "once") ? 1 : 2); run++)
        ok = direct_run(direct, inputs, outputs, &job->error);
    ok = ok && (!flag(job, "profile") || put_profile(job, direct));
    direct_close(direct);
    return ok;
}

struct shape shape_from(const msgpack_object *dims)
{
    struct shape shape = {(int)dims->via.array.size, {0}};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = dims->via.array.ptr[d].via.i64;
    return shape;
}

static void expect_results(struct plan *plan, const msgpack_object *results)
{
    list_each (port, &plan->outputs) {
        port->shape = shape_from(map_get(results, port->name));
        port->bytes = shape_count(&port->shape) * (int64_t)dtype_size(port->dtype);
    }
}

// What a run leaves unwritten must not pass for zeros.
static void *room_for(struct job *job, const struct plan_port *port)
{
    enum { FILL = 0xa5 };
    return memset(arena_alloc(&job->arena, (size_t)port->bytes + 1, 1), FILL, (size_t)port->bytes);
}

bool run_plan(struct job *job, struct plan *plan, const msgpack_object *request,
              struct code **codes)
{
    const msgpack_object *feeds = map_get(request, "inputs"),
                         *results = map_get(request, "results");
    if (plan->instructions.count && results)
        expect_results(plan, results);
    void **outputs = arena_new(&job->arena, void *, plan->outputs.count + 1);
    if (feeds) {
        const void **inputs = find_inputs(job, plan, feeds);
        for (int i = 0; i < plan->outputs.count; i++)
            outputs[i] = room_for(job, &plan->outputs.items[i]);
        if (!inputs || !run_twice(job, plan, codes, inputs, outputs))
            return false;
    }
    open_map(job->reply, "outputs");
    for (int i = 0; i < plan->outputs.count; i++)
        put_tensor(job->reply, &plan->outputs.items[i], outputs[i]);
    close_nested(job->reply);
    return true;
}

static bool serve(struct job *job)
{
    if (!choose_target(job))
        return false;
    if (map_get(job->request, "sizes"))
        return serve_sizes(job);
    int64_t start = cpu_time_ns();
    if (!make_plan(job, NULL))
        return false;
    put_int(job->reply, "plan_ns", cpu_time_ns() - start);
    describe_plan(job);
    struct packing packing;
    if (flag(job, "recipes"))
        describe_weights(job);
    else if (flag(job, "offline"))
        return pack_weights(&job->arena, &job->plan, NULL, NULL, &packing, &job->error) &&
               close(packing.fd) == 0;
    return !map_get(job->request, "inputs") || run_plan(job, &job->plan, job->request, NULL);
}

static bool answer(const struct frame_reader *frame)
{
    struct decoded request = {0};
    struct message reply = {0};
    struct job job = {.request = &request.root, .reply = &reply};
    message_start(&reply);
    open_map(&reply, "result");
    if (!decode_map(&request, frame->bytes, frame->size, 0, &job.error) || !serve(&job)) {
        message_start(&reply);
        open_error(&reply, &job.error);
    }
    bool sent = message_finish(&reply) && frame_send(STDIN_FILENO, &reply, NULL, 0, &job.error);
    message_free(&reply);
    close_document(&job);
    decoded_free(&request);
    arena_free(&job.arena);
    return sent;
}

// Oclgrind lacks the intrinsic with which LLVM marks an inlined function that returns a struct, as
// those of tensor cores do, and it passes no option on to LLVM. Only under Oclgrind is LLVM loaded
// this early.
static void suit_oclgrind(void)
{
    static const char *const options[] = {"probe", "-enable-noalias-to-md-conversion=false"};
    void (*parse)(int count, const char *const *options, const char *overview) =
        dlsym(RTLD_DEFAULT, "LLVMParseCommandLineOptions");
    if (parse)
        parse(COUNT_OF(options), options, NULL);
}

int main(void)
{
    suit_oclgrind();
    struct frame_reader reader = {.max_bytes = INT32_MAX};
    struct error error = {0};
    bool ok = true;
    while (ok && frame_read(&reader, STDIN_FILENO, &error) == FRAME_READY)
        ok = answer(&reader);
    frame_reader_free(&reader);
    device_close(device);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
