#include "device/scratch.h"

#include "base/folder.h"
#include "base/util.h"
#include "base/warning.h"
#include "device/driver_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

// A place is chosen for having the first, and given up for lacking the second.
enum { AMPLE_BYTES = 16 << 20, LEAST_BYTES = 1 << 20 };

// Goes with the driver's files, even where the folder stays or the driver makes it again.
static const char witness[] = "in-use";

// A process holds a lock on its folder for as long as it lives.
static struct {
    char parent[PATH_MAX], path[PATH_MAX];
    int lock, users;
} scratch = {.lock = -1};

static int lock_folder(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static int64_t free_bytes(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0 || (disk.f_files > 0 && disk.f_favail == 0))
        return 0;
    return (int64_t)(disk.f_bavail * disk.f_frsize);
}

// PoCL loads shared objects from the folder.
static bool can_hold_code(const char *path)
{
    struct statvfs disk;
    struct stat info;
    return lstat(path, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
           !(info.st_mode & (S_IWGRP | S_IWOTH)) && statvfs(path, &disk) == 0 &&
           !(disk.f_flag & (ST_NOEXEC | ST_RDONLY));
}

static void remove_abandoned(const char *parent)
{
    DIR *folder = opendir(parent);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char path[PATH_MAX];
        if (entry->d_name[0] == '.' || !path_join(path, parent, entry->d_name))
            continue;
        int lock = lock_folder(path);
        if (lock >= 0) {
            folder_remove(path);
            close(lock);
        }
    }
    closedir(folder);
}

// It is hidden until it is locked, or others would take it for an abandoned one.
static bool claim(void)
{
    char hidden[PATH_MAX];
    mkdir(scratch.parent, 0700);
    if (!can_hold_code(scratch.parent) || !path_join(hidden, scratch.parent, ".XXXXXX") ||
        !mkdtemp(hidden))
        return false;
    scratch.lock = lock_folder(hidden);
    const char *name = strrchr(hidden, '.') + 1;
    if (scratch.lock >= 0 && mkdirat(scratch.lock, witness, 0700) == 0 &&
        (*scratch.path || path_join(scratch.path, scratch.parent, name)) &&
        rename(hidden, scratch.path) == 0)
        return true;
    if (scratch.lock >= 0)
        close(scratch.lock);
    scratch.lock = -1;
    folder_remove(hidden);
    return false;
}

static bool claim_in(const char *parent)
{
    scratch.path[0] = '\0';
    snprintf(scratch.parent, sizeof scratch.parent, "%s", parent);
    if (claim())
        return true;
    scratch.path[0] = '\0';
    return false;
}

static bool is_in_memory(const char *place)
{
    struct statfs disk;
    return statfs(place, &disk) == 0 && disk.f_type == TMPFS_MAGIC;
}

enum { MAX_PLACES = 4 };

struct places {
    char parents[MAX_PLACES][PATH_MAX];
    int count;
};

static void add_place(struct places *places, const char *folder, const char *name)
{
    if (folder && *folder && path_join(places->parents[places->count], folder, name))
        places->count++;
}

// Memory first, since PoCL flushes each file to the disk. The cache folder last, since anyone may
// tidy it.
static void list_places(struct places *places, const char *cache_folder)
{
    char name[32];
    snprintf(name, sizeof name, "opfuse-%u", geteuid());
    const char *folders[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (int in_memory = 1; in_memory >= 0; in_memory--)
        for (size_t i = 0; i < COUNT_OF(folders); i++)
            if (folders[i] && is_in_memory(folders[i]) == in_memory)
                add_place(places, folders[i], name);
    add_place(places, cache_folder, "driver");
}

// Measured before clearing, so that the successor of a process that filled a place goes elsewhere.
static int64_t room_in(const char *parent)
{
    mkdir(parent, 0700);
    if (!can_hold_code(parent))
        return -1;
    int64_t room = free_bytes(parent);
    remove_abandoned(parent);
    return room;
}

// The first place with ample room, or else the one with the most.
static bool claim_somewhere(const char *cache_folder)
{
    struct places places = {0};
    list_places(&places, cache_folder);
    const char *roomiest = NULL, *full = NULL;
    bool claimed = false;
    for (int64_t i = 0, most = -1; !claimed && i < places.count; i++) {
        int64_t room = room_in(places.parents[i]);
        claimed = room >= AMPLE_BYTES && claim_in(places.parents[i]);
        if (room < 0 || room >= AMPLE_BYTES)
            continue;
        full = full ? full : places.parents[i];
        roomiest = room > most ? places.parents[i] : roomiest;
        most = max64(most, room);
    }
    claimed = claimed || (roomiest && claim_in(roomiest));
    if (full)
        warning("%s is nearly full; the driver's scratch folder is %s", full,
                claimed ? scratch.path : "left to the driver");
    return claimed;
}

static void choose_place(const char *cache_folder)
{
    bool has_cache = cache_folder && folder_make(cache_folder) && access(cache_folder, W_OK) == 0;
    if (claim_somewhere(cache_folder))
        setenv("POCL_CACHE_DIR", scratch.path, true);
    // Hidden, or it would be taken for an abandoned folder.
    char spare[PATH_MAX];
    if (has_cache)
        driver_cache_place(cache_folder);
    else if (cache_folder && *scratch.path && path_join(spare, scratch.parent, ".cache") &&
             folder_make(spare))
        driver_cache_place(spare);
}

void scratch_enter(const char *cache_folder)
{
    if (scratch.users++ > 0)
        return;
    if (scratch.path[0])
        claim();
    else
        choose_place(cache_folder);
}

void scratch_leave(void)
{
    if (--scratch.users > 0 || scratch.lock < 0)
        return;
    folder_remove(scratch.path);
    close(scratch.lock);
    scratch.lock = -1;
}

const char *scratch_path(void)
{
    return scratch.path;
}

const char *scratch_fault(const char *path, int64_t bytes)
{
    char mark[PATH_MAX];
    if (!*path)
        return NULL;
    if (!path_join(mark, path, witness) || access(mark, F_OK) != 0)
        return "was deleted";
    return free_bytes(path) < LEAST_BYTES + bytes ? "is full" : NULL;
}
