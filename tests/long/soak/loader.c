// loader SOCKET MODEL INPUT OUTPUT: loads and runs a model with one input and one output, which are
// files of raw elements. It reports each step, and waits for a line before the next.
#include "client/opfuse.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

static void check(opfuse_status status)
{
    if (status != OPFUSE_OK)
        errx(EXIT_FAILURE, "%s", opfuse_last_error());
}

static void report(const char *step)
{
    puts(step);
    fflush(stdout);
    getchar();
}

static void run(opfuse_client *client, opfuse_graph *graph, const char *from, const char *to)
{
    size_t x_bytes = opfuse_input(graph, 0)->bytes, y_bytes = opfuse_output(graph, 0)->bytes;
    opfuse_tensor *x, *y;
    check(opfuse_tensor_new(client, x_bytes, &x));
    check(opfuse_tensor_new(client, y_bytes, &y));
    FILE *input = fopen(from, "rb");
    if (!input || fread(opfuse_tensor_data(x), x_bytes, 1, input) != 1 || fclose(input) != 0)
        err(EXIT_FAILURE, "%s", from);
    check(opfuse_run(graph, &x, &y, NULL));
    FILE *output = fopen(to, "wb");
    if (!output || fwrite(opfuse_tensor_data(y), y_bytes, 1, output) != 1 || fclose(output) != 0)
        err(EXIT_FAILURE, "%s", to);
}

int main(int count, char **words)
{
    if (count != 5)
        errx(EXIT_FAILURE, "usage: loader SOCKET MODEL INPUT OUTPUT");
    opfuse_connect_options options = {.size = sizeof options, .socket = words[1]};
    opfuse_client *client;
    opfuse_graph *graph;
    report("idle");
    check(opfuse_connect(&options, &client));
    check(opfuse_load_file(client, words[2], NULL, &graph));
    report("loaded");
    run(client, graph, words[3], words[4]);
    report("ran");
    opfuse_disconnect(client);
    return EXIT_SUCCESS;
}
