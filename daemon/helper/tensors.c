#include "daemon/helper/tensors.h"

#include "base/source.h"
#include "compile/blueprint.h"
#include "read/references.h"

struct renaming {
    struct blueprint *blueprint;
    struct table done; // by address, since the copies of a function's nodes share attributes
};

// The document has not been validated. What lowering would refuse stays as wrong as it was.
static bool rename_tensor(struct model *model, msgpack_object *tensor, struct error *error)
{
    (void)error;
    struct renaming *renaming = model->context;
    const msgpack_object *data = map_get(tensor, "data");
    int64_t buffer, bytes = tensor_size(tensor), offset = map_int(tensor, "offset", 0), handle;
    uintptr_t address = (uintptr_t)tensor;
    if (bytes < 0 || offset < 0 || table_get(&renaming->done, &address, sizeof address))
        return true;
    if (as_int(map_get(tensor, "buffer"), &buffer)) {
        handle = blueprint_add_stored(renaming->blueprint, buffer, offset, bytes);
    } else if (data && data->type == MSGPACK_OBJECT_BIN && data->via.bin.size == bytes &&
               bytes >= LARGE_TENSOR_BYTES && !map_get(tensor, "buffer") &&
               !map_get(tensor, "offset")) {
        handle = blueprint_add_data(renaming->blueprint, data->via.bin.ptr, bytes);
    } else {
        return true;
    }
    table_put(&renaming->done, &address, sizeof address, tensor);
    *tensor = tree_copy_map(&model->tree, tensor, 0);
    if (!map_get(tensor, "buffer"))
        tree_remove(tensor, "data");
    tree_set(&model->tree, tensor, "buffer", tree_int(handle));
    return true;
}

void give_tensors_sources(struct arena *arena, struct model *model, struct compile_request *request)
{
    struct renaming renaming = {blueprint_new(arena, request), {.arena = arena}};
    void *finder = model->context;
    model->context = &renaming;
    model_each_tensor(model, NULL, rename_tensor, NULL);
    model->context = finder;
    if (model->tree.failed)
        out_of_memory();
}
