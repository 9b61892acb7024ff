// A client of a private daemon with a loaded graph, for test_library.c and its further cases. They
// are one program, so that they share a cache.
#pragma once

#include "client/library/client.h"
#include "tests/tools/support/support.h"

#include <string.h>

#define assert_status(call, wanted)                                                                \
    do {                                                                                           \
        opfuse_status status_ = (call);                                                            \
        ck_assert_msg(status_ == (wanted), "%s gave %s: %s", #call, opfuse_status_name(status_),   \
                      opfuse_last_error());                                                        \
    } while (0)
#define assert_ok(call) assert_status(call, OPFUSE_OK)
#define assert_said(text)                                                                          \
    ck_assert_msg(strstr(opfuse_last_error(), text), "%s", opfuse_last_error())

// y = x + 1, with `to` as its shape.
extern const char document[];
extern opfuse_client *client;
extern opfuse_graph *graph;
extern opfuse_tensor *tensors[2];

opfuse_connect_options private_options(void);

// Nothing that the options point to outlives the call.
opfuse_status load(const char *path, size_t shape_count, opfuse_graph **loaded);

float *values(int tensor);

void set_up(void);

void tear_down(void);

bool is_readable(int timeout_ms);

int64_t status_field(const char *key);

pid_t executor(void);

void add_size_cases(TCase *connected);
void add_plane_cases(TCase *connected, TCase *unconnected);
