// The folder of precompiled models, and the two kinds of file in it. Private to this folder.
//
// Each file is a checked one that begins with a list of weights. A *pack* has their bytes after
// that, each on pages of its own. A *record* has a plan's executable, and keeps its weights' packs
// from being swept away. Names begin with the build of opfuse that wrote them, which alone reads
// them.
#pragma once

#include "base/binary.h"
#include "base/packed.h"
#include "base/table.h"

// As much of a digest as a name has room for.
struct tag {
    char hex[33];
};

struct tag tag_of(const struct digest *digest);
bool tags_equal(struct tag a, struct tag b);

// All that says which model a record is of is in its name, which outlasts damage.
struct record_name {
    struct tag plan, contents; // together, the model
    struct tag origin, boot, request;
};

struct shelf_file {
    const char *name;
    enum { FILE_PACK, FILE_RECORD, FILE_STRAY, FILE_REMOVED } kind;
    bool is_foreign; // another build's, of which only the name is read
    struct record_name record;
    int fd; // -1 until it is read
    packed_weights weights;
    struct table places; // its weights, by key
    int64_t size, time_ns;
    enum { UNCHECKED, SOUND, DAMAGED } state;
};

struct shelf {
    struct arena *arena;
    int folder; // -1 where there is none
    struct tag build;
    bool is_unsure; // a file could not be opened, so nothing tells which packs are needed
    LIST(struct shelf_file *) files;
};

// Lists the folder, which need not exist unless it is to `make` it.
void shelf_open(struct shelf *shelf, struct arena *arena, const char *cache_folder, bool make);
void shelf_close(struct shelf *shelf);
// For changing it. Lists it again once others have finished; or fails, at once or after a `wait`.
bool shelf_lock(struct shelf *shelf, bool wait);
void shelf_unlock(struct shelf *shelf);

// Opens the file and reads its list, or finds it damaged. True unless it is.
bool shelf_read(struct shelf *shelf, struct shelf_file *file);
// Of a record that has been found sound.
bool shelf_read_executable(struct shelf *shelf, const struct shelf_file *file,
                           struct binary *bytes);
// Without counting a file twice for having two names.
int64_t shelf_bytes(const struct shelf *shelf);

// These need the lock, and leave the cause of a failure in errno.

// Copies the weights from where they lie. NULL for a failure.
struct shelf_file *shelf_add_pack(struct shelf *shelf, const packed_weights *weights);
bool shelf_add_record(struct shelf *shelf, const struct record_name *name,
                      const packed_weights *weights, const struct binary *executable);
void shelf_remove(struct shelf *shelf, struct shelf_file *file);
// Removes the packs that are damaged, or that neither a record nor `also` needs, and writes again
// those of which over an eighth is not needed. It may add to the list of files.
void shelf_sweep(struct shelf *shelf, const packed_weights *also);
