// Clients' buffers: mapping them, and making the parts that runs use known to the device.
#pragma once

#include "daemon/executor/lease.h"
#include "daemon/executor/losses.h"
#include "daemon/executor/ports.h"
#include "daemon/executor/session.h"
#include "run/instance.h"

struct mapped_buffer {
    struct lease lease;
    void *bytes;
    size_t size;
    struct identity {
        uint64_t device, inode;
    } identity;  // since one may be attached twice
    int dma_buf; // its descriptor, or -1 for other memory
    bool writable;
    struct window *windows; // made as runs need them: many buffers only carry weights
    struct region *copied;  // for a tensor that has no window

    // One from `allocate` has these in place of bytes.
    bool is_on_device, is_allocating;
    struct buffer *memory; // NULL if the device had none
    struct losses losses;
    int64_t last_failure; // the serial of the last run that should have written it
};

struct placed_port {
    struct mapped_buffer *buffer; // NULL for a tensor that is empty or left out, and for a state
    int64_t offset, bytes;        // of an output, its room
    const struct named_port *port;
    struct window *window; // NULL for one that is copied
    bool is_output, is_given;
    // For a part of an input, whose span is then the offset and the bytes. Else it has no rows.
    int plane_index;
    struct plane plane;
};

struct lease buffer_lease(const struct session *session);
// The descriptor stays the caller's.
bool session_attach(struct session *session, const msgpack_object *order, int fd,
                    struct error *error);
// Answers the call once it is done.
void session_detach(struct session *session, int64_t handle, int64_t call);
// Finds its window, or sets about making one.
void tensor_prepare(struct executor *executor, struct placed_port *tensor);
bool tensor_is_ready(const struct placed_port *tensor);
// May call the driver.
struct binding tensor_bind(const struct placed_port *tensor);
