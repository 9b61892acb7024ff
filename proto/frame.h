// Frames and packets on Unix sockets, with the descriptors that travel beside them.
// Nothing here raises SIGPIPE. Received descriptors are close-on-exec.
#pragma once

#include "proto/message.h"

#include <sys/types.h>

enum { PROTOCOL_VERSION = 1, MAX_PASSED_FDS = 4, MAX_PACKET_BYTES = 65536 };

struct passed_fds {
    int fds[MAX_PASSED_FDS];
    int count;
    bool lost; // more were sent than fit here, or than the process may open
};

void passed_fds_close(struct passed_fds *passed);

// One sendmsg, tried again on EINTR.
ssize_t socket_send(int socket, const void *bytes, size_t size, const int *fds, int fd_count);

// Sends all of a finished message, waiting if it must. A closed peer gives ERROR_DEVICE_LOST.
bool frame_send(int socket, const struct message *message, const int *fds, int fd_count,
                struct error *error);

struct frame_reader;

// Stand-ins for the calls in which a peer could make a reader's thread wait.
struct frame_calls {
    // As frame_receive. EMFILE breaks the framing.
    ssize_t (*receive)(struct frame_reader *reader, int socket, void *bytes, size_t capacity);
    void (*close)(int fd);
    void (*unmap)(void *bytes, size_t size);
};

// One recvmsg, tried again on EINTR. It adds to the reader's `passed`; a
// packet too long gives EMSGSIZE.
ssize_t frame_receive(struct frame_reader *reader, int socket, void *bytes, size_t capacity);

// Start one as `struct frame_reader reader = {.max_bytes = limit}`.
struct frame_reader {
    size_t max_bytes;
    size_t spill_bytes; // if not 0, a longer frame is read into a memfd, to be handed on
    const struct frame_calls *calls; // may be NULL

    char *bytes; // the map
    size_t size, received;
    struct passed_fds passed; // to keep them, set its count to 0
    bool spilled;
    int spill_fd;

    uint8_t header[FRAME_HEADER_BYTES];
    size_t header_received, capacity;
};

enum frame_status {
    FRAME_READY,   // valid until the next read
    FRAME_PARTIAL, // some bytes came; only from frame_read_step
    FRAME_WAITING, // the socket would block
    FRAME_CLOSED,  // the peer has gone; the error is ERROR_DEVICE_LOST
    FRAME_BROKEN,  // too long, or no room for it; see the error
};

// Never reads past the frame's end, so polling the socket tells whether there is another.
enum frame_status frame_read(struct frame_reader *reader, int socket, struct error *error);
// The same with a single system call, for an event loop that must be fair.
enum frame_status frame_read_step(struct frame_reader *reader, int socket, struct error *error);
// Lets go of the frame and of its descriptors. The next read does so by itself.
void frame_reader_reset(struct frame_reader *reader);
void frame_reader_free(struct frame_reader *reader);
