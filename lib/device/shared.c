#include "device/opencl.h"

#include <string.h>

static struct shared *look_up(struct shared *entry, const struct digest *digest)
{
    while (entry && strcmp(entry->digest.hex, digest->hex) != 0)
        entry = entry->next;
    return entry;
}

struct shared *shared_find(struct device *device, struct shared **list, const struct digest *digest)
{
    pthread_mutex_lock(&device->lock);
    struct shared *entry = look_up(*list, digest);
    if (entry)
        entry->references++;
    pthread_mutex_unlock(&device->lock);
    return entry;
}

void shared_add(struct device *device, struct shared **list, struct shared *entry,
                const struct digest *digest)
{
    pthread_mutex_lock(&device->lock);
    *entry = (struct shared){*digest, 1, *list};
    *list = entry;
    pthread_mutex_unlock(&device->lock);
}

bool shared_drop(struct device *device, struct shared **list, struct shared *entry)
{
    pthread_mutex_lock(&device->lock);
    bool last = --entry->references == 0;
    if (last) {
        while (*list != entry)
            list = &(*list)->next;
        *list = entry->next;
    }
    pthread_mutex_unlock(&device->lock);
    return last;
}
