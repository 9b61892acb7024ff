#include "client/onnxruntime/settings.h"

#include "base/folder.h"
#include "base/precision.h"

// ONNX Runtime files a provider's options among the session's own, under its name.
static const char prefix[] = "ep.opfuseexecutionprovider.";

static OrtStatus *choose(const char *key, const char *value, const char *const choices[3],
                         int *index)
{
    for (*index = 0; *index < 3; ++*index)
        if (strcmp(value, choices[*index]) == 0)
            return NULL;
    return new_status(ORT_INVALID_ARGUMENT, "the option %s must be %s, %s or %s, not '%.100s'", key,
                      choices[0], choices[1], choices[2], value);
}

// Absolute, since the program may have changed its folder by the time the daemon restarts.
static OrtStatus *set_socket(struct settings *settings, const char *path)
{
    bool is_set = !*path || path_absolute(settings->socket, path);
    return is_set ? NULL : new_status(ORT_INVALID_ARGUMENT, "the socket's path is too long");
}

static OrtStatus *set(struct settings *settings, const char *key, const char *value)
{
    OrtStatus *status = NULL;
    int index = 0;
    if (strcmp(key, "socket") == 0) {
        status = set_socket(settings, value);
    } else if (strcmp(key, "precision") == 0) {
        status = choose(key, value, (const char *const[]){PRECISION_NAMES}, &index);
        settings->precision = (opfuse_precision)index;
    } else if (strcmp(key, "priority") == 0) {
        status = choose(key, value, (const char *const[]){"low", "normal", "high"}, &index);
        settings->priority = (opfuse_priority)(OPFUSE_LOW + index);
    } else {
        status = new_status(ORT_INVALID_ARGUMENT,
                            "there is no option '%.100s'; there are socket, precision and priority",
                            key);
    }
    return status;
}

OrtStatus *settings_read(struct settings *settings, const OrtSessionOptions *options)
{
    OrtKeyValuePairs *entries = NULL;
    const char *const *keys, *const *values;
    const char *inherited = secure_getenv("OPFUSE_SOCKET");
    size_t count;
    *settings = (struct settings){0};
    OrtStatus *status = set_socket(settings, inherited ? inherited : "");
    if (status || (status = ort->GetSessionOptionsConfigEntries(options, &entries)))
        return status;
    ort->GetKeyValuePairs(entries, &keys, &values, &count);
    for (size_t i = 0; !status && i < count; i++)
        if (strncmp(keys[i], prefix, strlen(prefix)) == 0)
            status = set(settings, keys[i] + strlen(prefix), values[i]);
    ort->ReleaseKeyValuePairs(entries);
    return status;
}
