// Lets go of descriptors and memory on the pool's threads.
//
// A close can block for as long as a client likes: a socket lingers, a file system in user space
// does not answer, or either is still in flight in the socket that is closed. And whoever drops the
// last reference to a memfd spends the time to free it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Starts the pool too. False where no thread is to be had.
bool closer_start(void);

// For a task of the pool: a close that a signal cuts short if it waits.
void close_impatiently(int fd);
// Accepts -1.
void close_later(int fd);
// For a descriptor that may be of any kind. It counts against its sender until it has closed.
void close_stray(int fd, int64_t uid);
// Whether so many of the user's strays are still closing that no more should be received.
bool closer_is_backed_up(int64_t uid);
// Waits until no descriptor that was let go is still open, which takes no longer than waking
// threads. False if there is none to wake.
bool closer_settle(void);
void unmap_later(void *bytes, size_t size);

struct hole {
    int64_t offset, size;
};

// Frees parts of a memfd. It and the list stay the caller's.
void punch_later(int fd, const struct hole *holes, int count);
