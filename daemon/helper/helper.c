// A compile helper: does one `load`, `explain`, `survey`, late plan or rebuild, answers "done", and
// exits.
//
// "start" brings the client's request as a memfd; or an open model's first executable, with an
// `example` to plan for; or the executable to rebuild. The helper asks the front for the client's
// files and buffers (sources.h), and for the weights and plans that it holds (store.h). Before it
// builds it says "miss", and waits to be told to.
#include "base/host_memory.h"
#include "base/util.h"
#include "compile/rebuild.h"
#include "daemon/helper/document.h"
#include "daemon/helper/explain.h"
#include "daemon/helper/ports.h"
#include "daemon/helper/store.h"
#include "daemon/helper/survey.h"
#include "daemon/helper/tensors.h"
#include "daemon/ledger.h"
#include "daemon/request.h"
#include "daemon/role.h"
#include "executable/executable.h"
#include "proto/memfd.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_NICE = 19, GAP_NS = 20000000, LONGEST_WAIT_NS = 1000000000 };

struct helper {
    struct from_front front;
    struct config config;
    struct load_options options;
    struct target target;
    struct arena arena;
    int subject; // what "start" brought: the request, or an executable
    struct decoded request;
    struct sources sources;
    struct request_document document;
    struct store_link store;
    struct store_calls store_calls;
    struct message message;
    struct compile_result result;
    const struct ledger *ledger; // when tuning
};

// Look-ups keep the daemon's priority, since a program that is starting waits for one.
static void step_back(const struct helper *helper)
{
    int niceness = (int)helper->config.build_nice;
    if (niceness && helper->ledger)
        niceness = MOST_NICE;
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + niceness);
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

// By `missing` the front tells whether a load that yields its place gets anywhere in its turns.
static void wait_to_build(void *context, const struct digest *hash, int missing)
{
    struct helper *helper = context;
    op_start(&helper->message, "miss");
    put_string(&helper->message, "hash", hash->hex);
    put_int(&helper->message, "missing", missing);
    role_send(&helper->message, NULL, 0);
    role_receive(&helper->front);
    step_back(helper);
}

// Waits for a gap in the executor's runs, but not for ever.
static void make_way(void *context)
{
    const struct ledger *ledger = ((const struct helper *)context)->ledger;
    int64_t until_ns = monotonic_ns() + LONGEST_WAIT_NS;
    while (monotonic_ns() < until_ns &&
           (ledger->queued_runs > 0 || monotonic_ns() - ledger->last_busy_ns < GAP_NS))
        usleep(GAP_NS / 4000);
}

static bool check_sources(void *context, struct error *error)
{
    return sources_are_unchanged(&((const struct helper *)context)->sources, error);
}

// Limits data, not address space, of which GPU drivers reserve far more than they use.
static void confine(const struct config *config)
{
#ifndef __SANITIZE_ADDRESS__
    if (config->compile_bytes)
        process_limit_memory(config->compile_bytes);
#else
    (void)config;
#endif
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static struct compile_request request_from(struct helper *helper, const msgpack_object *start)
{
    const struct config *config = &helper->config;
    const struct load_options *options = &helper->options;
    return (struct compile_request){
        .lower = {.max_nodes = config->nodes, .max_tensor_bytes = config->tensor_bytes},
        .target = &helper->target,
        .device = config->device,
        .precision = precision_on(&helper->target, options->precision),
        .unfused = !options->fuse,
        .plain = options->plain,
        .cache_only = options->cache_only,
        .pin = options->pin,
        .tune_seconds = options->tune_seconds,
        .label = or_null(options->label),
        .cache_folder = or_null(config->cache_folder),
        .seed_cache = or_null(config->seed_cache),
        .max_cache_bytes = config->cache_bytes,
        .max_model_bytes = config->model_bytes,
        .max_device_bytes = map_int(start, "device_bytes", 0),
        .builders = (int)config->builders,
        .before_build = wait_to_build,
        .make_way = helper->ledger ? make_way : NULL,
        .check_sources = check_sources,
        .context = helper,
        .store = &helper->store_calls,
    };
}

static bool read_document(struct helper *helper, struct compile_request *request,
                          struct error *error)
{
    size_t size;
    const void *frame = memfd_check(helper->subject, &size, error)
                            ? memfd_map(helper->subject, size, false, error)
                            : NULL;
    if (!frame || !decode_map(&helper->request, frame, size, 0, error) ||
        !document_from_request(&helper->document, &helper->request.root, &request->lower, error))
        return false;
    give_tensors_sources(&helper->arena, &helper->document.model, request);
    request->stamp = document_stamp(&helper->document);
    if (helper->sources.files.count)
        request->origin = source_path(helper->sources.files.items[0]);
    return true;
}

static void send_compiled(struct helper *helper)
{
    struct message *message = &helper->message;
    const struct compile_result *result = &helper->result;
    const struct plan *plan = &result->plan;
    store_offer(&helper->store, &result->weights);
    op_start(message, "done");
    put_string(message, "hash", result->hash.hex);
    put_string(message, "request", result->request_key.hex);
    put_binary(message, "weights", result->weights.items,
               (size_t)result->weights.count * sizeof(struct packed_weight));
    put_int(message, "private_bytes", result->private_bytes);
    put_int(message, "grows", plan_is_open(plan) || plan->instructions.count);
    open_map(message, "result");
    put_string(message, "hash", result->hash.hex);
    put_string(message, "cache", result->hit ? "hit" : "miss");
    if (helper->options.pin)
        put_bool(message, "kept", result->is_kept);
    put_int(message, "kernels", plan->kernels);
    put_int(message, "launches", plan->launches.count);
    put_int(message, "compiled", result->compiled);
    put_int(message, "arena_bytes", plan->arena_bytes);
    put_int(message, "weight_bytes", result->weight_bytes);
    describe_ports(message, plan);
    document_describe(&helper->document, NULL, message);
    role_send(message, &result->executable_fd, 1);
}

static void send_failed(struct helper *helper, const struct error *error)
{
    struct message *message = &helper->message;
    op_start(message, "done");
    open_error(message, error);
    close_nested(message);
    open_map(message, "details");
    bool needs_inputs = helper->result.needed.count > 0 &&
                        (error->code == ERROR_NEEDS_CONSTANT || error->code == ERROR_INVALID_GRAPH);
    if (needs_inputs) {
        open_array(message, "inputs");
        list_each (name, &helper->result.needed)
            put_string(message, NULL, *name);
        close_nested(message);
    }
    bool is_question = document_describe(&helper->document, error, message) || needs_inputs;
    close_nested(message);
    put_int(message, "question", is_question);
    role_send(message, NULL, 0);
}

static bool rebuild(struct helper *helper, const struct compile_request *request,
                    struct error *error)
{
    struct compile_result *result = &helper->result;
    if (!rebuild_executable(&helper->arena, request, helper->subject, result, error))
        return false;
    op_start(&helper->message, "done");
    put_int(&helper->message, "compiled", result->compiled);
    role_send(&helper->message, &result->executable_fd, 1);
    return true;
}

// The front's next message takes the place of "start", so the example is decoded anew.
static bool plan_late(struct helper *helper, struct compile_request *request,
                      const msgpack_object *example, struct error *error)
{
    struct message *message = &helper->message;
    message_start(message);
    put_entries(message, example);
    message_complete(message);
    size_t size = message_body_size(message);
    request->lower.example = &helper->request.root;
    if (!decode_map(&helper->request, arena_copy(&helper->arena, message_body(message), size), size,
                    0, error) ||
        !compile_late_plan(&helper->arena, request, helper->subject, &helper->result, error))
        return false;
    send_compiled(helper);
    return true;
}

static bool answer(struct helper *helper, const struct compile_request *request,
                   struct error *error)
{
    op_start(&helper->message, "done");
    open_map(&helper->message, "result");
    if (helper->options.method == METHOD_SURVEY)
        return survey_graph(&helper->arena, request, &helper->result.needed, &helper->message,
                            error);
    return explain_plans(&helper->arena, request, map_get(&helper->request.root, "ranges"),
                         (enum explain_format)helper->options.format, &helper->result,
                         &helper->message, error);
}

static bool load(struct helper *helper, struct compile_request *request, struct error *error)
{
    bool compiles = helper->options.method == METHOD_LOAD;
    bool ok = read_document(helper, request, error) &&
              (compiles ? compile_graph(&helper->arena, request, &helper->result, error)
                        : answer(helper, request, error));
    // That is the cause of whatever else went wrong.
    if (!sources_are_unchanged(&helper->sources, error) || !ok)
        return false;
    if (compiles)
        send_compiled(helper);
    else
        role_send(&helper->message, NULL, 0);
    return true;
}

static bool do_job(struct helper *helper, const msgpack_object *start, struct error *error)
{
    struct compile_request request = request_from(helper, start);
    struct digest *hash = &helper->result.hash;
    if (helper->front.reader.passed.count == 0)
        return out_of_descriptors(error);
    helper->subject = helper->front.reader.passed.fds[0];
    if (map_get(start, "example"))
        return plan_late(helper, &request, map_get(start, "example"), error);
    if (as_string(map_get(start, "rebuild"), hash->hex, sizeof hash->hex))
        return rebuild(helper, &request, error);
    return load(helper, &request, error);
}

int helper_main(void)
{
    static struct helper helper;
    role_start(ROLE_HELPER, &helper.front, &helper.config);
    const msgpack_object *start = &helper.front.decoded.root;
    if (!get_struct(start, "options", &helper.options, sizeof helper.options) ||
        !get_struct(start, "target", &helper.target, sizeof helper.target))
        return EXIT_FAILURE;
    confine(&helper.config);
    helper.sources = (struct sources){.arena = &helper.arena, .front = &helper.front};
    helper.document.sources = &helper.sources;
    helper.store = (struct store_link){.arena = &helper.arena, .front = &helper.front};
    helper.store_calls = store_calls_over(&helper.store);
    struct error error;
    const struct passed_fds *passed = &helper.front.reader.passed;
    if (passed->count == 2) {
        helper.ledger = memfd_map(passed->fds[1], sizeof *helper.ledger, false, &error);
        step_back(&helper);
    }

    if (!do_job(&helper, start, &error))
        send_failed(&helper, &error);
    _exit(EXIT_SUCCESS);
}
