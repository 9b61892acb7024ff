// The front starts its own program again as the executor, a compile helper or a survey. They talk
// in frames over a socket. Each message has an "op"; the first is "start", with the config.
#pragma once

#include "daemon/config.h"
#include "proto/decode.h"
#include "proto/frame.h"

#define ROLE_EXECUTOR "opfuse-executor"
#define ROLE_HELPER "opfuse-compile"
#define ROLE_SURVEY "opfuse-survey"

enum { FRONT_SOCKET = 3 };

enum { EXIT_REFUSED = 2 };

int helper_main(void);

// A child's end of the socket, and the last message that came.
struct from_front {
    struct frame_reader reader;
    struct decoded decoded;
};

// Ties this process's life to the front's, then waits for "start" and copies the config from it.
void role_start(const char *role, struct from_front *front, struct config *config);
// Waits for a message. The process ends if the front has gone.
void role_receive(struct from_front *front);
// Finishes and sends a message. The process ends if the front has gone.
void role_send(struct message *message, const int *fds, int fd_count);

// For the daemon's own messages, which only a lack of memory can spoil. That ends the process.
void message_complete(struct message *message);
void message_decode(const struct message *message, struct decoded *decoded);

void op_start(struct message *message, const char *op);
// Both ends are one program, so flat structs cross as they are, by put_binary.
bool get_struct(const msgpack_object *map, const char *key, void *flat, size_t size);
// A copy of an array of them, to be freed.
void *get_structs(const msgpack_object *map, const char *key, size_t size, int *count);
