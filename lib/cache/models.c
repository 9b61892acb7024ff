#include "cache/models.h"

#include "base/pages.h"
#include "base/source.h"
#include "base/table.h"
#include "base/warning.h"
#include "cache/checked_file.h"
#include "cache/upkeep.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>

// Copies of a file, and other ways to ask for it, each give a model one more name.
enum { MOST_NAMES = 8 };
// So that weights never take the disk from the kernels.
enum { SPARE_DISK_BYTES = 64 << 20 };

struct kept_models {
    struct model_options options;
    struct shelf shelf;
};

struct kept_models *models_open(struct arena *arena, const struct model_options *options)
{
    struct kept_models *models = arena_new(arena, struct kept_models, 1);
    models->options = *options;
    shelf_open(&models->shelf, arena, options->folder, false);
    return models;
}

static bool was_checked(const struct kept_models *models, const struct shelf_file *file,
                        bool is_sound)
{
    const struct model_options *options = &models->options;
    struct source source;
    struct digest stamp;
    return options->was_checked && source_open(&source, file->fd, file->name, &(struct error){0}) &&
           source_stamp(&source, &stamp) &&
           options->was_checked(options->context, &stamp, is_sound);
}

static bool is_sound(struct kept_models *models, struct shelf_file *file)
{
    if (!shelf_read(&models->shelf, file) || file->state != UNCHECKED)
        return file->state == SOUND;
    if (was_checked(models, file, false)) {
        file->state = SOUND;
    } else if (checked_file_is_sound(file->fd)) {
        file->state = SOUND;
        was_checked(models, file, true);
    } else {
        file->state = DAMAGED;
        warning("%s/models/%s is damaged, and will be made again", models->options.folder,
                file->name);
    }
    return file->state == SOUND;
}

bool models_find_weight(struct kept_models *models, struct packed_weight *weight)
{
    list_each (item, &models->shelf.files) {
        struct shelf_file *file = *item;
        const struct packed_weight *found =
            file->kind == FILE_PACK && shelf_read(&models->shelf, file)
                ? table_get(&file->places, &weight->key, sizeof weight->key)
                : NULL;
        if (found && is_sound(models, file)) {
            *weight = *found;
            return true;
        }
    }
    return false;
}

bool models_next_executable(struct kept_models *models, const struct digest *request, int *place,
                            struct binary *executable)
{
    while (*place < models->shelf.files.count) {
        struct shelf_file *file = models->shelf.files.items[(*place)++];
        if (file->kind == FILE_RECORD && tags_equal(file->record.request, tag_of(request)) &&
            is_sound(models, file) && shelf_read_executable(&models->shelf, file, executable))
            return true;
    }
    return false;
}

static struct record_name name_of(const struct kept_model *model)
{
    struct digest boot = boot_id();
    return (struct record_name){tag_of(&model->plan), tag_of(&model->contents),
                                tag_of(&model->origin), tag_of(&boot), tag_of(&model->request)};
}

static bool is_name_of(const struct shelf_file *file, const struct record_name *model)
{
    return file->kind == FILE_RECORD && same_model(&file->record, model);
}

static int count_names(const struct shelf *shelf, const struct record_name *name, bool are_current)
{
    int count = 0;
    list_each (file, &shelf->files)
        count += is_name_of(*file, name) &&
                 (!are_current ||
                  (!(*file)->is_foreign && tags_equal((*file)->record.boot, name->boot)));
    return count;
}

// The pin itself remembers the last weights that it was made for, in case the whole folder goes.
bool models_are_meant_for(struct kept_models *models, struct cache *cache,
                          const struct kept_model *model)
{
    struct record_name name = name_of(model);
    int64_t pin = cache_find_pin(cache, &model->plan);
    return pin && (pin == pin_for(&model->contents) || count_names(&models->shelf, &name, false));
}

static void drop_older_versions(struct shelf *shelf, const struct kept_model *model)
{
    struct record_name name = name_of(model);
    for (int i = 0; i < shelf->files.count; i++) {
        const struct record_name *other = &shelf->files.items[i]->record;
        if (shelf->files.items[i]->kind == FILE_RECORD && *model->origin.hex &&
            !same_model(other, &name) && tags_equal(other->plan, name.plan) &&
            tags_equal(other->origin, name.origin))
            drop_model(shelf, *other, model->weights);
    }
}

static packed_weights find_missing(struct kept_models *models, const packed_weights *weights)
{
    struct table seen = {.arena = models->shelf.arena};
    packed_weights missing = {0};
    list_each (weight, weights) {
        struct packed_weight kept = *weight;
        if (table_get(&seen, &weight->key, sizeof weight->key) || models_find_weight(models, &kept))
            continue;
        table_put(&seen, &weight->key, sizeof weight->key, &seen);
        list_push(seen.arena, &missing, *weight);
    }
    return missing;
}

static int64_t bytes_of(const packed_weights *weights)
{
    int64_t bytes = 0;
    list_each (weight, weights)
        bytes += whole_pages(weight->bytes);
    return bytes;
}

static bool make_room(struct kept_models *models, const struct kept_model *model, int64_t bytes,
                      int64_t missing_bytes, bool may_evict, struct error *error)
{
    struct shelf *shelf = &models->shelf;
    struct record_name name = name_of(model);
    int64_t limit = models->options.max_bytes;
    // Only if that can help: the packs that it shares stay, with what is not needed of them.
    int64_t shared = bytes_of(model->weights) - missing_bytes;
    may_evict &= missing_bytes + shared + shared / 7 + (int64_t)model->executable.size <= limit;
    while (limit && shelf_bytes(shelf) + bytes > limit)
        if (!may_evict || !drop_oldest(shelf, &name, model->weights))
            return fail(error, ERROR_LIMIT_EXCEEDED,
                        "%" PRId64
                        " more bytes would pass the limit [cache] model_bytes = %" PRId64,
                        bytes, limit);
    struct statvfs disk;
    return fstatvfs(shelf->folder, &disk) != 0 ||
           (int64_t)(disk.f_bavail * disk.f_frsize) >= bytes + SPARE_DISK_BYTES ||
           fail(error, ERROR_LIMIT_EXCEEDED, "the disk has no room for %" PRId64 " more bytes",
                bytes);
}

// A request holds for one boot, so the names of earlier boots have no more use. Among too many, a
// name takes the place of its own file's; only precompiling takes that of another's.
static bool is_superseded(const struct shelf *shelf, const struct shelf_file *file,
                          const struct record_name *name, bool is_new)
{
    const struct record_name *other = &file->record;
    if (file->is_foreign)
        return is_new;
    return !tags_equal(other->boot, name->boot) || file->state == DAMAGED ||
           tags_equal(other->request, name->request) ||
           (count_names(shelf, name, true) > MOST_NAMES &&
            (is_new || tags_equal(other->origin, name->origin)));
}

static bool add_record(struct kept_models *models, const struct kept_model *model, bool is_new)
{
    struct shelf *shelf = &models->shelf;
    struct record_name name = name_of(model);
    if (!shelf_add_record(shelf, &name, model->weights, &model->executable))
        return false;
    list_each (item, &shelf->files) {
        struct shelf_file *file = *item;
        bool is_own = !file->is_foreign && memcmp(&file->record, &name, sizeof name) == 0;
        if (is_name_of(file, &name) && !is_own && is_superseded(shelf, file, &name, is_new))
            shelf_remove(shelf, file);
    }
    return true;
}

// For a model that has a record. Bytes in memory will never be met again.
static bool deserves_a_name(const struct shelf *shelf, const struct kept_model *model)
{
    struct record_name name = name_of(model);
    bool has_room = count_names(shelf, &name, true) < MOST_NAMES;
    list_each (file, &shelf->files)
        has_room |= is_name_of(*file, &name) && tags_equal((*file)->record.origin, name.origin);
    return *model->origin.hex && *model->request.hex && has_room;
}

// Whether it has a sound record, which a new name can probably share.
static bool check_records(struct kept_models *models, const struct record_name *name)
{
    bool has_one = false;
    list_each (file, &models->shelf.files)
        if (is_name_of(*file, name))
            has_one |= is_sound(models, *file);
    return has_one;
}

static bool write_missing(struct kept_models *models, const struct kept_model *model, bool is_new,
                          struct error *error)
{
    struct record_name name = name_of(model);
    packed_weights missing = find_missing(models, model->weights);
    bool has_record = check_records(models, &name);
    int64_t bytes = bytes_of(&missing) + (has_record ? 0 : (int64_t)model->executable.size);
    shelf_sweep(&models->shelf, model->weights);
    if (bytes && !make_room(models, model, bytes, bytes_of(&missing), is_new, error))
        return false;
    struct shelf_file *pack = missing.count ? shelf_add_pack(&models->shelf, &missing) : NULL;
    bool needs_name = is_new || !has_record || deserves_a_name(&models->shelf, model);
    if ((missing.count && !pack) || (needs_name && !add_record(models, model, is_new)))
        return fail(error, ERROR_INTERNAL, "%s", strerror(errno));
    if (pack)
        was_checked(models, pack, true);
    list_each (weight, model->weights)
        models_find_weight(models, weight);
    return true;
}

bool models_keep(struct kept_models *models, struct cache *cache, const struct kept_model *model,
                 bool is_new)
{
    struct shelf *shelf = &models->shelf;
    if (shelf->folder < 0)
        shelf_open(shelf, shelf->arena, models->options.folder, true);
    struct error error;
    bool is_locked = shelf_lock(shelf, is_new), is_kept = false;
    if (is_locked) {
        key_list pinned;
        if (cache_list_pins(cache, &pinned))
            drop_unpinned(shelf, &pinned, model->weights);
        if (is_new) {
            drop_foreign(shelf, FILE_PACK);
            drop_older_versions(shelf, model);
        }
        is_kept = write_missing(models, model, is_new, &error);
        shelf_unlock(shelf);
    } else {
        fail(&error, ERROR_INTERNAL, "%s/models: %s", models->options.folder, strerror(errno));
    }
    if (!is_kept && is_new)
        warning("the weights of \"%s\" are not kept: %s", model->label, error.message);
    return is_kept;
}
