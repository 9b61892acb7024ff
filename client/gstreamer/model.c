#include "client/gstreamer/model.h"

static opfuse_status checked(struct model *model, opfuse_status status, GError **error)
{
    model->is_cut_off |= status == OPFUSE_DISCONNECTED;
    if (status != OPFUSE_OK)
        g_set_error(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED, "%s (%s)",
                    opfuse_last_error(), opfuse_status_name(status));
    return status;
}

opfuse_status model_connect(struct model *model, const struct settings *settings, GError **error)
{
    opfuse_connect_options options = {.size = sizeof options,
                                      .socket = SETTING(settings, string, SOCKET),
                                      .daemon = OPFUSE_DAEMON_EITHER};
    return checked(model, opfuse_connect(&options, &model->client), error);
}

static void unload(struct model *model)
{
    frames_forget(&model->frames);
    while (model->output_count)
        opfuse_tensor_free(model->outputs[--model->output_count]);
    g_clear_pointer(&model->outputs, g_free);
    g_clear_pointer(&model->graph, opfuse_unload);
}

// Caps change for a new frame rate too, which needs no other graph.
bool model_set_format(struct model *model, const struct settings *settings,
                      const GstVideoInfo *video, GError **error)
{
    opfuse_frame_options now, *before = &model->preparation;
    if (!settings_frame(settings, video, &now, error))
        return false;
    frames_forget(&model->frames);
    if (now.format != before->format || now.width != before->width ||
        now.height != before->height || now.bt709 != before->bt709 ||
        now.full_range != before->full_range)
        unload(model);
    model->preparation = now;
    model->frames = (struct frames){model->client, *video, .seen = &model->preparation};
    return true;
}

static opfuse_status make_outputs(struct model *model)
{
    size_t count = opfuse_info(model->graph)->output_count;
    model->outputs = g_new0(opfuse_tensor *, count);
    opfuse_status status = OPFUSE_OK;
    for (size_t i = 0; i < count && status == OPFUSE_OK; i++) {
        const opfuse_port *port = opfuse_output(model->graph, i);
        opfuse_tensor_options options = {
            .size = sizeof options, .bytes = port->bytes, .grows = port->is_open};
        status = opfuse_tensor_create(model->client, &options, &model->outputs[i]);
        model->output_count += status == OPFUSE_OK;
    }
    return status;
}

static opfuse_status load(struct model *model, const struct settings *settings, GError **error)
{
    const char *path = SETTING(settings, string, MODEL);
    opfuse_load_options options = {.size = sizeof options,
                                   .precision =
                                       (opfuse_precision)SETTING(settings, enum, PRECISION),
                                   .cache_only = SETTING(settings, boolean, CACHE_ONLY),
                                   .frames = &model->preparation,
                                   .frame_count = 1};
    opfuse_status status =
        checked(model, opfuse_load_file(model->client, path, &options, &model->graph), error);
    if (status != OPFUSE_OK)
        return status;
    if (!opfuse_input(model->graph, 1))
        return checked(model, make_outputs(model), error);
    g_set_error(error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS,
                "%s has an input '%s' beside its image, which the element cannot feed", path,
                opfuse_input(model->graph, 1)->name);
    return OPFUSE_UNSUPPORTED;
}

opfuse_status model_make_ready(struct model *model, const struct settings *settings, GError **error)
{
    opfuse_status status =
        model->is_cut_off ? checked(model, opfuse_reconnect(model->client), error) : OPFUSE_OK;
    model->is_cut_off = status != OPFUSE_OK;
    if (status != OPFUSE_OK || model->graph)
        return status;
    if ((status = load(model, settings, error)) != OPFUSE_OK)
        unload(model);
    return status;
}

opfuse_status model_run(struct model *model, GstBuffer *buffer, const opfuse_run_options *options,
                        GError **error)
{
    opfuse_tensor *input;
    opfuse_status status = frames_take(&model->frames, buffer, &input);
    if (status == OPFUSE_OK && !input) {
        g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT,
                    "a buffer holds no readable frame of the format in its caps");
        return OPFUSE_BAD_REQUEST;
    }
    if (status == OPFUSE_OK)
        status = opfuse_run(model->graph, &input, model->outputs, options);
    return checked(model, status, error);
}

void model_close(struct model *model)
{
    unload(model);
    opfuse_disconnect(model->client);
    *model = (struct model){0};
}
