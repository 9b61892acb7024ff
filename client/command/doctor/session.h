// Samples in a private daemon, which takes them the way that it takes any client's graph.
#pragma once

#include "base/precision.h"
#include "client/command/doctor/document.h"
#include "client/library/client.h"

struct session {
    struct arena arena;
    struct samples samples;
    enum precision precision;
    struct document document;
    opfuse_client *client;
    opfuse_graph *graph;
    opfuse_tensor **inputs, **outputs;
    struct reply reply;
};

// Starts the daemon, loads the samples and runs them. Close it either way.
bool session_open(struct session *session, const struct address *address, struct samples samples,
                  enum precision precision, struct error *error);
void session_close(struct session *session);

// A view of a sample's result.
struct array session_result(const struct session *session, int sample);

enum { FAMILIES_BYTES = 96, REFUSED_BYTES = 512 };

// For each sample, the families of its kernels, between spaces; and what the driver refused, if
// anything.
bool session_families(struct session *session, char (*families)[FAMILIES_BYTES],
                      char refused[REFUSED_BYTES], struct error *error);
// Runs again, and gives the time that each sample's launches had the device.
bool session_time(struct session *session, int64_t *times_ns, struct error *error);
