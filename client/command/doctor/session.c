#include "client/command/doctor/session.h"

#include "client/command/loaded.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool load(struct session *session, struct error *error)
{
    const opfuse_load_options options = {sizeof options,
                                         .precision = (opfuse_precision)session->precision,
                                         .label = "opfuse doctor"};
    struct message file = {0};
    message_start(&file);
    put_entries(&file, &session->document.root);
    if (!message_finish(&file))
        out_of_memory();
    opfuse_status status = opfuse_load_memory(session->client, message_body(&file),
                                              message_body_size(&file), &options, &session->graph);
    message_free(&file);
    return library_ok(status, error);
}

// An output starts as NaNs, so that a kernel that never ran cannot pass.
static bool make_tensors(struct session *session, struct error *error)
{
    int inputs = session->document.inputs.count, count = inputs + session->samples.count;
    session->inputs = arena_new(&session->arena, opfuse_tensor *, (size_t)count + 1);
    session->outputs = session->inputs + inputs;
    for (int i = 0; i < count; i++) {
        const opfuse_port *port = &session->graph->ports[i];
        const opfuse_tensor_options options = {sizeof options, port->bytes, .grows = port->is_open};
        if (!library_ok(opfuse_tensor_create(session->client, &options, &session->inputs[i]),
                        error))
            return false;
        void *bytes = opfuse_tensor_data(session->inputs[i]);
        if (i < inputs)
            memcpy(bytes, session->document.inputs.items[i].bytes, port->bytes);
        else if (port->bytes)
            memset(bytes, 0xff, port->bytes);
    }
    return true;
}

static bool run_on_socket(struct session *session, bool profile, struct error *error)
{
    struct message *request = run_request(session->graph, session->inputs, session->outputs, error);
    if (!request)
        return false;
    put_bool(request, "profile", profile);
    return link_call(&session->client->link, -1, &session->reply, error);
}

// Only the socket tells how an executor died. The library then makes room for sizes from data.
static bool run(struct session *session, struct error *error)
{
    bool is_open = false;
    for (int i = 0; i < session->samples.count; i++)
        is_open |= opfuse_output(session->graph, (size_t)i)->is_open;
    if (!run_on_socket(session, false, error) && !(is_open && error->code == ERROR_TOO_SMALL))
        return false;
    return !is_open ||
           library_ok(opfuse_run(session->graph, session->inputs, session->outputs, NULL), error);
}

bool session_open(struct session *session, const struct address *address, struct samples samples,
                  enum precision precision, struct error *error)
{
    *session = (struct session){.samples = samples, .precision = precision};
    document_of(&session->document, &session->arena, samples);
    session->client = client_open(address, error);
    return session->client && load(session, error) && make_tensors(session, error) &&
           run(session, error);
}

void session_close(struct session *session)
{
    opfuse_disconnect(session->client);
    reply_free(&session->reply);
    tree_free(&session->document.tree);
    arena_free(&session->arena);
}

struct array session_result(const struct session *session, int sample)
{
    return view_of(opfuse_output(session->graph, (size_t)sample), session->outputs[sample]);
}

// A schedule's text begins with its family.
static void add_family(char families[FAMILIES_BYTES], const char *schedule)
{
    size_t length = strcspn(schedule, " "), used = strlen(families);
    for (const char *at = families; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && strncmp(at, schedule, length) == 0)
            return;
    snprintf(families + used, FAMILIES_BYTES - used, "%s%.*s", used ? " " : "", (int)length,
             schedule);
}

static bool computes(const json_t *launch, const struct sample *sample)
{
    const json_t *operators = json_object_get(launch, "operators");
    for (size_t i = 0; i < json_array_size(operators); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(operators, i), "name"));
        if (name && sample_is_among(sample, name))
            return true;
    }
    return false;
}

static void describe_refusals(const json_t *refusals, char refused[REFUSED_BYTES])
{
    const char *name, *choice, *reason;
    if (json_unpack(json_array_get(refusals, 0), "{ss ss ss}", "name", &name, "choice", &choice,
                    "reason", &reason) == 0)
        snprintf(refused, REFUSED_BYTES, "%zu gave way to slower ones; the first was %s, %s: %s",
                 json_array_size(refusals), name, choice, reason);
}

bool session_families(struct session *session, char (*families)[FAMILIES_BYTES],
                      char refused[REFUSED_BYTES], struct error *error)
{
    struct message *request = link_request(&session->client->link, "explain");
    put_object(request, "graph", &session->document.root);
    put_string(request, "precision", precision_name(session->precision));
    put_string(request, "format", "json");
    if (!link_call(&session->client->link, -1, &session->reply, error))
        return false;
    json_t *plans =
        json_loads(tree_text(&session->document.tree, session->reply.result, "text"), 0, NULL);
    const json_t *plan = json_is_array(plans) ? json_array_get(plans, 0) : plans;
    const json_t *launches = json_object_get(plan, "launches");
    describe_refusals(json_object_get(plan, "refused"), refused);
    for (size_t i = 0; i < json_array_size(launches); i++) {
        const json_t *launch = json_array_get(launches, i);
        const char *schedule = json_string_value(json_object_get(launch, "schedule"));
        for (int sample = 0; schedule && sample < session->samples.count; sample++)
            if (computes(launch, &session->samples.items[sample]))
                add_family(families[sample], schedule);
    }
    json_decref(plans);
    return true;
}

bool session_time(struct session *session, int64_t *times_ns, struct error *error)
{
    if (!run_on_socket(session, true, error))
        return false;
    const msgpack_object *launches = map_get(session->reply.result, "launches");
    memset(times_ns, 0, (size_t)session->samples.count * sizeof *times_ns);
    for (size_t i = 0; i < tree_count(launches); i++) {
        const msgpack_object *launch = tree_at(launches, i);
        const char *nodes = tree_text(&session->document.tree, launch, "label");
        for (int sample = 0; sample < session->samples.count; sample++)
            if (sample_is_among(&session->samples.items[sample], nodes))
                times_ns[sample] += llround(tree_to_number(map_get(launch, "time_us")) * 1e3);
    }
    return true;
}
