#include "daemon/front/questions.h"

#include "base/util.h"
#include "daemon/front/claims.h"
#include "daemon/front/service.h"
#include "daemon/role.h"

// Handle 0 is the load's own file.
static void lend_buffer(struct load *load, const msgpack_object *question)
{
    int64_t handle = map_int(question, "buffer", 0);
    struct message *message = &service.message;
    const struct client_buffer *buffer = registry_find(&load->ticket.connection->buffers, handle);
    if (buffer && (!buffer->file || (buffer->closed_at && buffer->closed_at < load->serial)))
        buffer = NULL;
    op_start(message, "buffer");
    struct cargo cargo = {handle == 0 ? load->file : NULL, NULL};
    if (buffer)
        cargo = handles_describe_buffer(buffer, message);
    process_send(load->helper, message, cargo);
}

static struct digest key_of(const msgpack_object *question)
{
    struct digest key = {{0}};
    as_string(map_get(question, "key"), key.hex, sizeof key.hex);
    return key;
}

static void claim(struct load *load, const msgpack_object *question)
{
    struct digest key = key_of(question);
    claims_request(load, &key);
}

static void hold(struct load *load, const msgpack_object *question)
{
    int count;
    struct packed_weight *weights = get_structs(question, "weights", sizeof *weights, &count);
    bool *are_held = allocate((size_t)count + 1, sizeof *are_held);
    for (int i = 0; i < count; i++)
        are_held[i] = store_hold(&load->weights, &weights[i].key);
    op_start(&service.message, "hold");
    put_binary(&service.message, "held", are_held, (size_t)count * sizeof *are_held);
    process_send(load->helper, &service.message, NO_CARGO);
    free(are_held);
    free(weights);
}

static void locate(struct load *load, const msgpack_object *question)
{
    struct digest key = key_of(question);
    const struct stored_weight *weight = store_find(&key);
    op_start(&service.message, "locate");
    put_int(&service.message, "segment", weight ? weight->segment->serial : 0);
    put_int(&service.message, "offset", weight ? weight->offset : 0);
    process_send(load->helper, &service.message,
                 (struct cargo){weight ? weight->segment->file : NULL, NULL});
}

static void check(struct load *load, const msgpack_object *question)
{
    struct digest key = key_of(question);
    op_start(&service.message, "checked");
    put_int(&service.message, "checked", store_was_checked(&key, map_int(question, "sound", 0)));
    process_send(load->helper, &service.message, NO_CARGO);
}

// This one has no answer.
static void take_segment(struct load *load, const msgpack_object *message)
{
    int count;
    struct packed_weight *weights = get_structs(message, "weights", sizeof *weights, &count);
    struct descriptor *file = process_take_descriptor(load->helper);
    if (file && descriptor_fits(file->fd, &(struct error){0}))
        store_add_segment(&load->weights, file, weights, count);
    descriptor_release(file);
    free(weights);
}

bool question_answer(struct load *load, const msgpack_object *message)
{
    static const struct {
        const char *op;
        void (*answer)(struct load *load, const msgpack_object *question);
    } questions[] = {{"buffer", lend_buffer}, {"claim", claim},   {"hold", hold},
                     {"locate", locate},      {"checked", check}, {"segment", take_segment}};
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        if (string_is(map_get(message, "op"), questions[i].op)) {
            questions[i].answer(load, message);
            return true;
        }
    }
    return false;
}
