#include "daemon/parking.h"

#include "proto/frame.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int park_file(int fd)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return -1;
    bool is_sent = socket_send(pair[1], "", 1, &fd, 1) == 1;
    close(pair[1]);
    if (is_sent)
        return pair[0];
    close(pair[0]);
    return -1;
}

// It peeks, since a load that yields its turn needs the file again.
int unpark_file(int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    // qemu-user delivers nothing to a call that has no room for a byte.
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(fd, &message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int file = -1;
    if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&file, CMSG_DATA(&control.header), sizeof file);
    return file;
}
