// Keeps a client's file in flight in a socket, where the front can hold it safely.
//
// Each close of a file may wait for its file system, and a new child closes all that it inherits.
// Closing a socket that the front still holds costs nothing.
#pragma once

// A socket that holds the file, or -1. The file's own descriptor stays the caller's.
int park_file(int fd);
// A new descriptor for the file that `fd` holds, or for `fd` itself if it is no socket. Or -1.
int unpark_file(int fd);
