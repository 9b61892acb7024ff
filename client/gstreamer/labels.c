#include "client/gstreamer/labels.h"

#include "base/utf8.h"

#include <gst/gst.h>
#include <stdlib.h>
#include <string.h>

GStrv labels_of_file(const char *path, GError **error)
{
    g_autofree char *bytes = NULL;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, error))
        return NULL;
    struct error refusal;
    char *text = utf8_from_file_bytes(bytes, size, &refusal);
    if (!text) {
        g_set_error(error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS, "%s: %s", path,
                    refusal.message);
        return NULL;
    }
    GStrv lines = g_regex_split_simple("\r\n?|\n", g_strchomp(text), 0, 0);
    free(text);
    for (char **line = lines; *line; line++)
        g_strstrip(*line);
    return lines;
}

// They are a dictionary as Python prints it: {0: 'person', 1: "potter's wheel"}
GStrv labels_of_model(const opfuse_graph *graph)
{
    const opfuse_metadata *metadata = opfuse_info(graph)->metadata;
    const char *names = "";
    for (size_t i = 0; i < metadata->property_count; i++)
        if (strcmp(metadata->properties[i].key, "names") == 0)
            names = metadata->properties[i].value;
    g_autoptr(GRegex) entry = g_regex_new("\\G[{,] ?\\d+: (['\"])(.*?)\\1(?=[,}])", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *labels = g_ptr_array_new();
    for (g_regex_match(entry, names, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(labels, g_match_info_fetch(match, 2));
    g_ptr_array_add(labels, NULL);
    return (GStrv)g_ptr_array_free(labels, FALSE);
}
