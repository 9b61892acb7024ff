#include "cache/shelf.h"

#include "base/build_id.h"
#include "base/folder.h"
#include "base/pages.h"
#include "base/util.h"
#include "cache/checked_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAG "%32[0-9a-f]"

// A list is a count, and so many of these.
struct entry {
    char key[72];
    int64_t bytes, offset;
};

static int64_t end_of_list(int count)
{
    return CHECKED_FILE_START + (int64_t)(sizeof(int64_t) + (size_t)count * sizeof(struct entry));
}

struct tag tag_of(const struct digest *digest)
{
    struct tag tag = {{0}};
    memset(tag.hex, '0', sizeof tag.hex - 1);
    memcpy(tag.hex, digest->hex, strnlen(digest->hex, sizeof tag.hex - 1));
    return tag;
}

bool tags_equal(struct tag a, struct tag b)
{
    return strcmp(a.hex, b.hex) == 0;
}

static const char *name_of_record(const struct shelf *shelf, const struct record_name *name)
{
    return arena_printf(shelf->arena, "%s-%s-%s-%s-%s-%s.plan", shelf->build.hex, name->plan.hex,
                        name->contents.hex, name->origin.hex, name->boot.hex, name->request.hex);
}

static void classify(const struct shelf *shelf, struct shelf_file *file)
{
    struct record_name *record = &file->record;
    struct tag build;
    int tags =
        sscanf(file->name, TAG "-" TAG "-" TAG "-" TAG "-" TAG "-" TAG, build.hex, record->plan.hex,
               record->contents.hex, record->origin.hex, record->boot.hex, record->request.hex);
    file->kind = tags == 2 ? FILE_PACK : tags == 6 ? FILE_RECORD : FILE_STRAY;
    file->is_foreign = tags > 0 && !tags_equal(build, shelf->build);
}

static struct shelf_file *find_or_add(struct shelf *shelf, const char *name)
{
    list_each (file, &shelf->files)
        if ((*file)->kind != FILE_REMOVED && strcmp((*file)->name, name) == 0)
            return *file;
    struct shelf_file *file = arena_new(shelf->arena, struct shelf_file, 1);
    *file = (struct shelf_file){
        .name = arena_printf(shelf->arena, "%s", name), .fd = -1, .places.arena = shelf->arena};
    classify(shelf, file);
    list_push(shelf->arena, &shelf->files, file);
    return file;
}

static bool is_still_there(const struct shelf *shelf, const struct shelf_file *file)
{
    struct stat named, opened;
    return fstatat(shelf->folder, file->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           (file->fd < 0 || (fstat(file->fd, &opened) == 0 && opened.st_ino == named.st_ino));
}

// What is known of a file stays, as does its descriptor, which weights may name.
static void list(struct shelf *shelf)
{
    list_each (file, &shelf->files)
        if (!is_still_there(shelf, *file))
            (*file)->kind = FILE_REMOVED;
    DIR *folder = fdopendir(openat(shelf->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (*entry->d_name != '.')
            find_or_add(shelf, entry->d_name);
    closedir(folder);
}

void shelf_open(struct shelf *shelf, struct arena *arena, const char *cache_folder, bool make)
{
    struct digest build = own_build_id();
    *shelf = (struct shelf){.arena = arena, .folder = -1, .build = tag_of(&build)};
    char path[PATH_MAX];
    if (!cache_folder || !path_join(path, cache_folder, "models"))
        return;
    if (make)
        mkdir(path, 0700);
    shelf->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (shelf->folder >= 0)
        list(shelf);
}

void shelf_close(struct shelf *shelf)
{
    list_each (file, &shelf->files)
        if ((*file)->fd >= 0)
            close((*file)->fd);
    if (shelf->folder >= 0)
        close(shelf->folder);
}

bool shelf_lock(struct shelf *shelf, bool wait)
{
    enum { POLL_US = 10000, POLLS = 3000 };
    for (int left = wait ? POLLS : 0; flock(shelf->folder, LOCK_EX | LOCK_NB) != 0; left--) {
        if (errno != EWOULDBLOCK || left == 0)
            return false;
        usleep(POLL_US);
    }
    list(shelf);
    return true;
}

void shelf_unlock(struct shelf *shelf)
{
    flock(shelf->folder, LOCK_UN);
}

static bool read_list(struct shelf *shelf, struct shelf_file *file)
{
    enum { MOST_WEIGHTS = 1 << 20 };
    int64_t count;
    if (pread(file->fd, &count, sizeof count, CHECKED_FILE_START) != sizeof count || count < 0 ||
        count > MOST_WEIGHTS || end_of_list((int)count) > file->size)
        return false;
    size_t size = (size_t)count * sizeof(struct entry);
    struct entry *entries = arena_alloc(shelf->arena, size + 1, 1);
    if (pread(file->fd, entries, size, end_of_list(0)) != (ssize_t)size)
        return false;
    for (int64_t i = 0; i < count; i++) {
        struct packed_weight weight = {
            .bytes = entries[i].bytes, .fd = file->fd, .offset = entries[i].offset};
        memcpy(weight.key.hex, entries[i].key, sizeof weight.key.hex - 1);
        list_push(shelf->arena, &file->weights, weight);
    }
    list_each (weight, &file->weights)
        table_put(&file->places, &weight->key, sizeof weight->key, weight);
    return true;
}

bool shelf_read(struct shelf *shelf, struct shelf_file *file)
{
    if (file->is_foreign)
        return false;
    if (file->fd >= 0 || file->state == DAMAGED)
        return file->state != DAMAGED;
    struct stat info;
    file->fd = openat(shelf->folder, file->name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    shelf->is_unsure |= file->fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM);
    if (file->fd >= 0 && fstat(file->fd, &info) == 0) {
        file->size = info.st_size;
        file->time_ns = timespec_ns(info.st_mtim);
    }
    if (file->fd < 0 || !read_list(shelf, file))
        file->state = DAMAGED;
    return file->state != DAMAGED;
}

bool shelf_read_executable(struct shelf *shelf, const struct shelf_file *file, struct binary *bytes)
{
    int64_t start = end_of_list(file->weights.count);
    size_t size = (size_t)(file->size - start);
    void *room = arena_alloc(shelf->arena, size + 1, 1);
    *bytes = (struct binary){.bytes = room, .size = size};
    return pread(file->fd, room, size, start) == (ssize_t)size;
}

int64_t shelf_bytes(const struct shelf *shelf)
{
    int64_t bytes = 0;
    struct stat info;
    list_each (file, &shelf->files)
        if ((*file)->kind != FILE_REMOVED &&
            fstatat(shelf->folder, (*file)->name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            bytes += info.st_size / max64((int64_t)info.st_nlink, 1); // 0 if it has just gone
    return bytes;
}

// Each weight's offset is where a pack would have it.
static struct entry *entries_for(struct shelf *shelf, const packed_weights *weights)
{
    struct entry *entries = arena_new(shelf->arena, struct entry, (size_t)weights->count + 1);
    int64_t offset = whole_pages(end_of_list(weights->count));
    for (int i = 0; i < weights->count; i++) {
        entries[i] = (struct entry){.bytes = weights->items[i].bytes, .offset = offset};
        memcpy(entries[i].key, weights->items[i].key.hex, sizeof(struct digest));
        offset += whole_pages(entries[i].bytes);
    }
    return entries;
}

static bool write_list(int fd, const struct entry *entries, int count)
{
    return draft_write(fd, CHECKED_FILE_START, &(int64_t){count}, sizeof(int64_t)) &&
           draft_write(fd, end_of_list(0), entries, (size_t)count * sizeof *entries);
}

// Reads the part of each weight that lies in a piece of the pack, and moves `first` on.
static bool fill_piece(char *piece, int64_t start, int64_t end, const struct entry *entries,
                       const packed_weights *weights, int *first)
{
    for (int i = *first; i < weights->count && entries[i].offset < end; *first = i++) {
        const struct packed_weight *weight = &weights->items[i];
        int64_t from = max64(start, entries[i].offset),
                to = min64(end, entries[i].offset + weight->bytes);
        if (from < to && pread(weight->fd, piece + (from - start), (size_t)(to - from),
                               weight->offset + from - entries[i].offset) != to - from)
            return false;
    }
    return true;
}

// In whole huge pages, which some file systems then keep as such.
static bool write_weights(int fd, const struct entry *entries, const packed_weights *weights)
{
    const struct entry *last = &entries[weights->count - 1];
    int64_t size = last->offset + whole_pages(last->bytes);
    struct arena scratch = {0};
    char *piece = arena_alloc(&scratch, HUGE_PAGE_BYTES, 1);
    bool ok = true;
    int first = 0;
    for (int64_t start = 0; ok && start < size; start += HUGE_PAGE_BYTES) {
        int64_t end = min64(start + HUGE_PAGE_BYTES, size);
        memset(piece, 0, HUGE_PAGE_BYTES);
        ok = fill_piece(piece, start, end, entries, weights, &first) &&
             draft_write(fd, start, piece, (size_t)(end - start));
    }
    arena_free(&scratch);
    return ok;
}

// Closes the draft. The file may take the place of a damaged one.
static struct shelf_file *finish(struct shelf *shelf, int fd, bool whole, const char *name)
{
    bool ok = fd >= 0 && draft_finish(shelf->folder, fd, whole, name);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
    if (!ok)
        return NULL;
    find_or_add(shelf, name)->kind = FILE_REMOVED;
    struct shelf_file *file = find_or_add(shelf, name);
    if (!shelf_read(shelf, file))
        return NULL;
    file->state = SOUND;
    return file;
}

struct shelf_file *shelf_add_pack(struct shelf *shelf, const packed_weights *weights)
{
    const struct entry *entries = entries_for(shelf, weights);
    struct digest list = digest_of(entries, (size_t)weights->count * sizeof *entries);
    int fd = draft_open(shelf->folder);
    bool whole =
        fd >= 0 && write_weights(fd, entries, weights) && write_list(fd, entries, weights->count);
    return finish(shelf, fd, whole,
                  arena_printf(shelf->arena, "%s-%s.weights", shelf->build.hex, tag_of(&list).hex));
}

static bool holds(struct shelf *shelf, const struct shelf_file *file,
                  const struct binary *executable)
{
    struct binary own;
    return file->kind == FILE_RECORD && file->state == SOUND &&
           file->size - end_of_list(file->weights.count) == (int64_t)executable->size &&
           shelf_read_executable(shelf, file, &own) &&
           memcmp(own.bytes, executable->bytes, own.size) == 0;
}

// A record that differs from another only in its name is a link to that, which spares the flash.
bool shelf_add_record(struct shelf *shelf, const struct record_name *name,
                      const packed_weights *weights, const struct binary *executable)
{
    const char *text = name_of_record(shelf, name);
    list_each (file, &shelf->files) {
        if (!holds(shelf, *file, executable))
            continue;
        if (strcmp((*file)->name, text) == 0)
            return true;
        if (linkat(shelf->folder, (*file)->name, shelf->folder, text, 0) == 0)
            return find_or_add(shelf, text);
    }
    int fd = draft_open(shelf->folder);
    bool whole = fd >= 0 && write_list(fd, entries_for(shelf, weights), weights->count) &&
                 draft_write(fd, end_of_list(weights->count), executable->bytes, executable->size);
    return finish(shelf, fd, whole, text);
}

void shelf_remove(struct shelf *shelf, struct shelf_file *file)
{
    unlinkat(shelf->folder, file->name, 0);
    file->kind = FILE_REMOVED;
}

static void note_keys(struct table *keys, const packed_weights *weights)
{
    list_each (weight, weights)
        table_put(keys, &weight->key, sizeof weight->key, keys);
}

static void trim_pack(struct shelf *shelf, struct shelf_file *pack, const struct table *needed)
{
    packed_weights live = {0};
    int64_t dead_bytes = 0;
    list_each (weight, &pack->weights) {
        if (table_get(needed, &weight->key, sizeof weight->key))
            list_push(shelf->arena, &live, *weight);
        else
            dead_bytes += weight->bytes;
    }
    if (live.count && dead_bytes <= pack->size / 8)
        return;
    if (!live.count || !checked_file_is_sound(pack->fd) || shelf_add_pack(shelf, &live))
        shelf_remove(shelf, pack);
}

// A damaged record stays, since its name is what has the model kept again.
void shelf_sweep(struct shelf *shelf, const packed_weights *also)
{
    struct table needed = {.arena = shelf->arena};
    note_keys(&needed, also);
    list_each (file, &shelf->files)
        if ((*file)->kind != FILE_REMOVED && (*file)->kind != FILE_STRAY &&
            shelf_read(shelf, *file) && (*file)->kind == FILE_RECORD)
            note_keys(&needed, &(*file)->weights);
    for (int i = 0, count = shelf->files.count; i < count && !shelf->is_unsure; i++) {
        struct shelf_file *file = shelf->files.items[i];
        if (file->kind == FILE_STRAY || (file->kind == FILE_PACK && file->state == DAMAGED))
            shelf_remove(shelf, file);
        else if (file->kind == FILE_PACK && !file->is_foreign)
            trim_pack(shelf, file, &needed);
    }
}
