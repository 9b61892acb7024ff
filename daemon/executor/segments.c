#include "daemon/executor/segments.h"

#include "daemon/closer.h"
#include "daemon/memory.h"
#include "proto/decode.h"

void segment_files_add(struct segment_files *files, int64_t serial, struct passed_fds *passed)
{
    if (passed->count != 1)
        return;
    int *fd = allocate_one(int);
    *fd = passed->fds[--passed->count];
    registry_add(&files->by_serial, serial, fd);
}

struct weight_place *segment_files_place(const struct segment_files *files,
                                         const msgpack_object *list)
{
    struct weight_place *places = allocate(list->via.array.size + 1, sizeof *places);
    for (uint32_t i = 0; i < list->via.array.size; i++) {
        const msgpack_object *weight = &list->via.array.ptr[i];
        int64_t serial = map_int(weight, "segment", 0);
        const int *fd = registry_find(&files->by_serial, serial);
        if (!fd) {
            free(places);
            return NULL;
        }
        places[i] = (struct weight_place){serial, *fd, map_int(weight, "offset", 0),
                                          map_int(weight, "bytes", 0)};
    }
    return places;
}

void segment_files_close(struct segment_files *files)
{
    for (int i = 0; i < files->by_serial.count; i++) {
        int *fd = registry_at(&files->by_serial, i);
        close_later(*fd);
        free(fd);
    }
    registry_free(&files->by_serial);
    *files = (struct segment_files){0};
}
