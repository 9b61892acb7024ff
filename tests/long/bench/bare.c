// What the machine can do without opfuse, as JSON: the terms of a model's floor, and the bare costs
// that a one-kernel run is compared with.
//
// Usage: bare DEVICE_NAME launch|peaks
#include "device/bare.h"

#include "base/median.h"
#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAMPLES = 2001, PACKET_BYTES = 96 };

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        fprintf(stderr, "bare: %s\n", complaint);
        exit(EXIT_FAILURE);
    }
}

static double round_trip_ns(void)
{
    static int64_t times[SAMPLES];
    char packet[PACKET_BYTES] = {0};
    int pair[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0, "cannot make sockets");
    pid_t echo = fork();
    require(echo >= 0, "cannot fork");
    if (echo == 0) {
        close(pair[0]);
        while (read(pair[1], packet, sizeof packet) > 0)
            require(write(pair[1], packet, sizeof packet) > 0, "cannot echo");
        _exit(0);
    }
    close(pair[1]);
    for (int i = 0; i < SAMPLES; i++) {
        int64_t start = monotonic_ns();
        require(write(pair[0], packet, sizeof packet) > 0, "cannot send");
        require(read(pair[0], packet, sizeof packet) > 0, "cannot receive");
        times[i] = monotonic_ns() - start;
    }
    close(pair[0]);
    waitpid(echo, NULL, 0);
    return (double)median_of(times, SAMPLES);
}

static void print_peaks(struct bare_device device)
{
    struct peaks peaks;
    struct error error;
    require(bare_peaks(device, &peaks, &error), error.message);
    printf("{\"gflops\": %g, \"memory_gbps\": %g, \"chained_launch_us\": %g", peaks.gflops,
           peaks.memory_gbps, peaks.chained_launch_us);
    if (peaks.upload_gbps > 0)
        printf(", \"upload_gbps\": %g", peaks.upload_gbps);
    puts("}");
}

static void print_launch(struct bare_device device)
{
    double round_trip_us = round_trip_ns() / 1e3, launch_us = 0;
    struct error error;
    require(bare_launch_us(device, &launch_us, &error), error.message);
    printf("{\"round_trip_us\": %g, \"launch_us\": %g}\n", round_trip_us, launch_us);
}

int main(int argc, char **argv)
{
    require(argc == 3, "give DEVICE_NAME, and launch or peaks");
    (strcmp(argv[2], "peaks") == 0 ? print_peaks : print_launch)((struct bare_device){"", argv[1]});
    return EXIT_SUCCESS;
}
