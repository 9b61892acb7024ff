#include "client/onnxruntime/report.h"

#include <stdio.h>

enum { MOST_REASONS = 8 };

struct reason {
    const struct vertex *first;
    size_t others;
};

// The last one stands for all further reasons.
static void count_reason(struct reason reasons[MOST_REASONS + 1], const struct vertex *vertex)
{
    struct reason *reason = reasons;
    while (reason < reasons + MOST_REASONS && reason->first &&
           strcmp(reason->first->why_left, vertex->why_left) != 0)
        reason++;
    if (reason->first)
        reason->others++;
    else
        reason->first = vertex;
}

static void describe(const struct reason reasons[MOST_REASONS + 1], bool may_ask_again, char *list,
                     size_t size)
{
    FILE *text = fmemopen(list, size - 1, "w");
    if (!text)
        return;
    for (int i = 0; i <= MOST_REASONS && reasons[i].first; i++) {
        fprintf(text, "%s%.300s (node '%.100s'", i ? "; " : "",
                i < MOST_REASONS ? reasons[i].first->why_left : "other reasons",
                reasons[i].first->name);
        if (reasons[i].others)
            fprintf(text, " and %zu more", reasons[i].others);
        fputc(')', text);
    }
    if (may_ask_again)
        fputs(". If some are the model's own functions, it will inline them and ask again", text);
    fclose(text);
}

void report_choice(const OrtLogger *logger, const struct outline *outline,
                   const opfuse_client *client, size_t *nested)
{
    struct reason reasons[MOST_REASONS + 1] = {0};
    size_t taken = 0, left = 0;
    each_vertex (vertex, outline) {
        taken += !vertex->why_left;
        if (!vertex->why_left || strcmp(vertex->why_left, ALREADY_PLACED) == 0)
            continue;
        left++;
        count_reason(reasons, vertex);
        say(logger, ORT_LOGGING_LEVEL_VERBOSE, "opfuse leaves node '%s' (%s): %s", vertex->name,
            vertex->op, vertex->why_left);
    }
    char list[2 * ERROR_MESSAGE_SIZE] = "";
    describe(reasons, left && may_call_functions(outline), list, sizeof list);
    char inner[64] = "";
    if (outline->is_subgraph)
        *nested += taken;
    else if (*nested)
        snprintf(inner, sizeof inner, ", and %zu in its subgraphs,", *nested);
    // Most subgraphs are a few nodes, and their own node's line tells of them.
    if (taken + left)
        say(logger,
            left && !outline->is_subgraph ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO,
            "opfuse runs %zu of %s %zu nodes%s on %s%s%s", taken,
            outline->is_subgraph ? "a subgraph's" : "the model's", taken + left, inner,
            opfuse_device_name(client), left ? ", and leaves the rest to ONNX Runtime: " : "",
            list);
}
