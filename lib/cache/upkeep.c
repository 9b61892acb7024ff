#include "cache/upkeep.h"

bool same_model(const struct record_name *a, const struct record_name *b)
{
    return tags_equal(a->plan, b->plan) && tags_equal(a->contents, b->contents);
}

static bool is_among(const key_list *keys, struct tag tag)
{
    list_each (key, keys)
        if (tags_equal(tag_of(key), tag))
            return true;
    return false;
}

void drop_unpinned(struct shelf *shelf, const key_list *pinned, const packed_weights *spared)
{
    list_each (file, &shelf->files)
        if ((*file)->kind == FILE_RECORD && !is_among(pinned, (*file)->record.plan))
            shelf_remove(shelf, *file);
    shelf_sweep(shelf, spared);
}

void drop_model(struct shelf *shelf, struct record_name model, const packed_weights *spared)
{
    list_each (file, &shelf->files)
        if ((*file)->kind == FILE_RECORD && same_model(&(*file)->record, &model))
            shelf_remove(shelf, *file);
    shelf_sweep(shelf, spared);
}

bool drop_oldest(struct shelf *shelf, const struct record_name *exempt,
                 const packed_weights *spared)
{
    const struct shelf_file *oldest = NULL;
    list_each (item, &shelf->files) {
        struct shelf_file *file = *item;
        if (file->kind != FILE_RECORD || (exempt && same_model(&file->record, exempt)))
            continue;
        shelf_read(shelf, file);
        if (!oldest || file->time_ns < oldest->time_ns)
            oldest = file;
    }
    if (oldest)
        drop_model(shelf, oldest->record, spared);
    return oldest;
}

void drop_foreign(struct shelf *shelf, int kind)
{
    list_each (file, &shelf->files)
        if ((*file)->is_foreign && (int)(*file)->kind == kind)
            shelf_remove(shelf, *file);
}
