#include "daemon/front/placement.h"

#include "base/util.h"
#include "board/finding.h"
#include "daemon/front/calls.h"
#include "daemon/front/handles.h"
#include "daemon/front/process.h"
#include "daemon/front/service.h"
#include "daemon/front/setup.h"
#include "daemon/front/supervisor.h"
#include "daemon/front/watch.h"
#include "daemon/log.h"
#include "daemon/role.h"

#include <string.h>
#include <systemd/sd-daemon.h>

static struct {
    struct finding unused;  // with no cause while there is no such GPU
    struct digest surveyed; // the set-up that it tells of
    struct process *survey;
    bool has_answer;
    bool is_precompiled;  // clients count on the cache's binaries for the CPU
    struct error failure; // of the start before one that asks for the CPU
    char ready[sizeof service.target.name];
    uv_timer_t patience;
    uv_check_t lull; // active while a GPU is ready
} placement;

static void tell(struct finding finding)
{
    bool is_news = memcmp(&finding, &placement.unused, sizeof finding) != 0;
    placement.unused = finding;
    if (!is_news || !*finding.cause)
        return;
    log_line(LOG_WARNING, "using the CPU, and not the %s: %s; try: %s", finding.subject,
             finding.text, finding.remedy);
    sd_notifyf(false, "STATUS=Running on the CPU, and not on the %s", finding.subject);
}

static bool is_anything_held(void)
{
    const int64_t *used = service.account.used;
    return handles_all_graphs()->count || used[RESOURCE_DEVICE_BYTES] ||
           used[RESOURCE_QUEUED_LOADS] || calls_are_waiting();
}

static void move_if_free(uv_check_t *lull)
{
    if (placement.is_precompiled) {
        uv_check_stop(lull);
        tell(finding_of("precompiled", placement.ready,
                        "it became ready after models were precompiled for the CPU",
                        "sudo systemctl restart opfused opfuse-precompile"));
        return;
    }
    if (is_anything_held() || !executor_is_open())
        return;
    log_line(LOG_INFO, "a GPU is ready; leaving the CPU");
    uv_check_stop(lull);
    placement.unused = (struct finding){0};
    service.keeps_cpu = false;
    supervisor_move();
}

static void on_answer(struct process *process, const msgpack_object *answer)
{
    (void)process;
    struct finding finding = {0};
    placement.has_answer = true;
    if (as_string(map_get(answer, "gpu"), placement.ready, sizeof placement.ready)) {
        uv_check_start(&placement.lull, move_if_free);
        if (is_anything_held() && !placement.is_precompiled)
            tell(finding_of("graphs_loaded", placement.ready,
                            "it became ready after clients had loaded graphs for the CPU, and is "
                            "taken once they have unloaded them",
                            "sudo systemctl restart opfused"));
        return;
    }
    get_struct(answer, "finding", &finding, sizeof finding);
    tell(finding);
}

// Of the first GPU that OpenCL could offer. With none, it has no cause.
static struct finding first_gpu(const char *cause, const char *text)
{
    struct arena arena = {0};
    struct finding finding = {0};
    gpu_list gpus = gpus_find(&arena);
    list_each (gpu, &gpus)
        if (!*finding.cause && (gpu->module->mesa || gpu->module->library))
            finding = finding_of(cause, gpu_title(&arena, gpu), text, "opfuse doctor");
    arena_free(&arena);
    return finding;
}

static void tell_without_cause(const char *text)
{
    tell(first_gpu("unknown", text));
}

static void survey_if_changed(void);

static void on_survey_end(struct process *process, int status, int signal)
{
    (void)process, (void)status, (void)signal;
    placement.survey = NULL;
    uv_timer_stop(&placement.patience);
    if (!placement.has_answer)
        tell_without_cause("an OpenCL driver crashed or hung when it was asked for its devices");
    survey_if_changed();
}

static void on_patience_end(uv_timer_t *timer)
{
    (void)timer;
    process_kill(placement.survey);
}

static void start_survey(void)
{
    static const struct process_handlers handlers = {on_answer, on_survey_end};
    struct error error;
    uv_check_stop(&placement.lull);
    placement.has_answer = false;
    placement.survey = process_start(&service.loop, ROLE_SURVEY, &handlers, &placement, &error);
    if (!placement.survey) {
        tell_without_cause(error.message);
        return;
    }
    op_start(&service.message, "start");
    put_binary(&service.message, "config", &service.config, sizeof service.config);
    process_send(placement.survey, &service.message, NO_CARGO);
    uv_timer_start(&placement.patience, on_patience_end,
                   (uint64_t)(HANGS_TO_LOAD * service.config.hang_ms), 0);
}

// Once for each set-up, so that a GPU that only a survey can open causes no endless moves.
static void survey_if_changed(void)
{
    if (placement.survey)
        return;
    struct digest now = setup_digest();
    bool is_first = !*placement.surveyed.hex;
    if (strcmp(now.hex, placement.surveyed.hex) == 0)
        return;
    placement.surveyed = now;
    if (is_first)
        placement.unused = first_gpu(CAUSE_PENDING, "the cause is being looked for");
    if (!is_first || *placement.unused.cause)
        start_survey();
}

static void forget(void)
{
    setup_unwatch();
    process_abandon(placement.survey);
    uv_timer_stop(&placement.patience);
    uv_check_stop(&placement.lull);
    placement.survey = NULL;
    placement.unused = (struct finding){0};
    placement.surveyed = (struct digest){0};
}

// A private daemon is too short-lived to wait for a survey.
void placement_review(void)
{
    struct error failure = placement.failure;
    placement.failure.code = ERROR_NONE;
    service.keeps_cpu = !*service.config.device && service.target.is_cpu;
    if (!service.keeps_cpu || service.stopping) {
        forget();
        return;
    }
    if (failure.code)
        log_line(LOG_WARNING, "using the CPU, since the default device did not open: %s",
                 failure.message);
    if (!service.is_private) {
        setup_watch(survey_if_changed);
        survey_if_changed();
    }
    if (failure.code && !placement.survey)
        tell(first_gpu("driver", failure.message));
    else if (service.is_private)
        tell_without_cause("OpenCL does not offer it");
}

// Graphs that were planned for a GPU cannot follow.
bool placement_try_cpu(const struct error *failure)
{
    if (*service.config.device || (executor_generation() && !service.target.is_cpu))
        return false;
    bool was_tried = service.keeps_cpu;
    service.keeps_cpu = !was_tried || executor_generation();
    placement.failure = was_tried ? (struct error){0} : *failure;
    return !was_tried;
}

void placement_note_load(const struct load_options *options)
{
    placement.is_precompiled |= service.keeps_cpu && (options->pin || options->cache_only);
}

static bool is_gpu_awaited(bool says_so)
{
    struct arena arena = {0};
    const struct gpu *gpu = setup_awaited_gpu(&arena);
    if (gpu && says_so)
        log_line(LOG_INFO, "waiting for the %s, until %lld s after boot", gpu_title(&arena, gpu),
                 (long long)service.config.gpu_wait_seconds);
    arena_free(&arena);
    return gpu;
}

static void start_if_ready(void)
{
    if (!is_gpu_awaited(false))
        supervisor_hurry();
}

int64_t placement_init(void)
{
    uv_timer_init(&service.loop, &placement.patience);
    uv_check_init(&service.loop, &placement.lull);
    struct timespec since_boot;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    int64_t wait_ms = service.config.gpu_wait_seconds * 1000 - timespec_ns(since_boot) / 1000000;
    if (service.is_private || *service.config.device || wait_ms <= 0)
        return 0;
    setup_watch(start_if_ready);
    return is_gpu_awaited(true) ? wait_ms : 0;
}

void placement_stop(void)
{
    forget();
    supervisor_hurry();
}

void placement_put_status(struct message *reply)
{
    const struct finding *unused = &placement.unused;
    if (!*unused->cause)
        return;
    open_map(reply, "unused_gpu");
    put_string(reply, "gpu", unused->subject);
    put_string(reply, "cause", unused->cause);
    put_string(reply, "text", unused->text);
    put_string(reply, "remedy", unused->remedy);
    close_nested(reply);
}
