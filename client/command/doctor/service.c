// The shared daemon, which has its own user, sandbox and environment.
#include "board/accounts.h"
#include "board/icds.h"
#include "client/command/daemon.h"
#include "client/command/doctor/parts.h"
#include "client/command/doctor/steps.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// In shared memory.
struct answer {
    struct address address;
    char release[64], device[128], state[32], failure[ERROR_MESSAGE_SIZE];
    int64_t restarts;
    struct finding unused;
};

#define TAKE(map, key, field) as_string(map_get(map, key), field, sizeof(field))

static void take_status(struct answer *answer, const msgpack_object *status)
{
    const msgpack_object *unused = map_get(status, "unused_gpu");
    TAKE(status, "release", answer->release);
    TAKE(status, "device", answer->device);
    TAKE(status, "executor_state", answer->state);
    TAKE(status, "executor_error", answer->failure);
    TAKE(unused, "gpu", answer->unused.subject);
    TAKE(unused, "cause", answer->unused.cause);
    TAKE(unused, "text", answer->unused.text);
    TAKE(unused, "remedy", answer->unused.remedy);
    answer->restarts = map_int(status, "restarts", 0);
}

// The question itself may have started the service.
static bool settled_status(opfuse_client *client, struct reply *reply, struct error *error)
{
    enum { PAUSE_US = 50000 };
    for (;; usleep(PAUSE_US)) {
        link_request(&client->link, "status");
        if (!link_call(&client->link, -1, reply, error))
            return false;
        if (!string_is(map_get(map_get(reply->result, "unused_gpu"), "cause"), CAUSE_PENDING))
            return true;
    }
}

// The greeting waits for the device, and the status tells of any trouble with that.
static bool ask(void *context, struct error *error)
{
    struct answer *answer = context;
    struct reply reply = {0};
    opfuse_client *client = client_open(&answer->address, error);
    if (!client)
        return false;
    client_greet(client, error);
    bool ok = settled_status(client, &reply, error);
    if (ok)
        take_status(answer, reply.result);
    reply_free(&reply);
    opfuse_disconnect(client);
    return ok;
}

// For a service that cannot say so itself.
static void check_its_account(struct exam *exam)
{
    struct arena *arena = exam->arena;
    gpu_list gpus = gpus_find(arena);
    icd_list icds = icds_find(arena);
    list_each (gpu, &gpus) {
        path_list nodes = gpu_nodes(arena, gpu, icd_matching(&icds, gpu->module->library));
        list_each (node, &nodes)
            if (icd_for(&icds, gpu->module) && service_is_refused(arena, *node))
                list_push(arena, &exam->findings, node_is_forbidden(arena, gpu, *node, true));
    }
}

static bool is_known(const struct exam *exam, const struct finding *finding)
{
    list_each (known, &exam->findings)
        if (strcmp(known->subject, finding->subject) == 0 &&
            strcmp(known->cause, finding->cause) == 0 && strcmp(known->cause, "permission") != 0)
            return true;
    return false;
}

// Where this process finds the GPU, and the service can name no cause, the two must differ.
static void find_unused_gpu(struct exam *exam, const struct finding *unused)
{
    bool is_vague = !strcmp(unused->cause, "no_device") || !strcmp(unused->cause, "unknown");
    const char *subject =
        arena_printf(exam->arena, "the service does not use the %s", unused->subject);
    if (is_vague && exam->has_gpu)
        exam_find(exam, "sandbox", subject,
                  "it is offered here but not there, so the driver needs something that the "
                  "unit's sandbox or environment lacks",
                  "sudo systemctl edit opfused.service    # docs/install.md has the remedies");
    else if (is_known(exam, unused))
        exam_find(exam, "service_on_cpu", subject, "it runs on the CPU, for the reason above",
                  NULL);
    else
        exam_find(exam, unused->cause, subject, unused->text, unused->remedy);
}

static void judge(struct exam *exam, const struct answer *answer)
{
    json_object_set_new(exam->report, "service",
                        json_pack("{so so so sI}", "release", public_text(exam, answer->release),
                                  "device", public_text(exam, answer->device), "state",
                                  public_text(exam, answer->state), "restarts",
                                  (json_int_t)answer->restarts));
    if (*answer->unused.cause)
        find_unused_gpu(exam, &answer->unused);
    if (!*answer->failure)
        return;
    exam_find(exam, "service_down", "the service", answer->failure, "sudo journalctl -u opfused");
    check_its_account(exam);
}

void examine_service(struct exam *exam)
{
    struct answer *answer = shared_memory(sizeof *answer);
    struct error error;
    const char *named = daemon_setting(exam->arguments, OPTION_SOCKET);
    const opfuse_connect_options options = {
        .socket = named ? named : sysroot_path(exam->arena, SYSTEM_SOCKET)};
    json_object_set_new(exam->report, "service", json_null());
    if (!named && access(options.socket, F_OK) != 0 && errno == ENOENT) {
        check_its_account(exam);
    } else if (address_resolve(&answer->address, &options, &error) &&
               step_run(ask, answer, exam->brief_seconds, &error)) {
        judge(exam, answer);
    } else {
        exam_find(exam, "service_unreachable", "the service", error.message, NULL);
        check_its_account(exam);
    }
}
