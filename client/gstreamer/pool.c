#include "client/gstreamer/pool.h"

#include <fcntl.h>
#include <gst/allocators/allocators.h>
#include <gst/video/video.h>
#include <sys/mman.h>
#include <unistd.h>

typedef GstFdAllocator GstOpfuseAllocator;
typedef GstFdAllocatorClass GstOpfuseAllocatorClass;

GType gst_opfuse_allocator_get_type(void);
G_DEFINE_TYPE(GstOpfuseAllocator, gst_opfuse_allocator, GST_TYPE_FD_ALLOCATOR)

static GstMemory *allocate(GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
    gsize room = params->prefix + size + params->padding;
    int fd = memfd_create("opfuse-frame", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return NULL;
    if (ftruncate(fd, (off_t)room) != 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
        close(fd);
        return NULL;
    }
    GstMemory *memory = gst_fd_allocator_alloc(allocator, fd, room, GST_FD_MEMORY_FLAG_KEEP_MAPPED);
    gst_memory_resize(memory, (gssize)params->prefix, size);
    // The first mapping is the one that is kept, so it must serve writers too.
    GstMapInfo map;
    if (gst_memory_map(memory, &map, GST_MAP_READWRITE))
        gst_memory_unmap(memory, &map);
    return memory;
}

static void gst_opfuse_allocator_class_init(GstOpfuseAllocatorClass *class)
{
    GST_ALLOCATOR_CLASS(class)->alloc = allocate;
}

static void gst_opfuse_allocator_init(GstOpfuseAllocator *allocator)
{
    GST_OBJECT_FLAG_UNSET(allocator, GST_ALLOCATOR_FLAG_CUSTOM_ALLOC);
}

// Downstream keeps its count of buffers.
static void put_pool(GstQuery *query, GstCaps *caps, guint size, GstAllocator *allocator,
                     const GstAllocationParams *params)
{
    guint least = 0, most = 0;
    gboolean wants_pool;
    gst_query_parse_allocation(query, NULL, &wants_pool);
    if (gst_query_get_n_allocation_pools(query))
        gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, &least, &most);
    while (gst_query_get_n_allocation_pools(query))
        gst_query_remove_nth_allocation_pool(query, 0);
    g_autoptr(GstBufferPool) pool = wants_pool ? gst_video_buffer_pool_new() : NULL;
    if (pool) {
        GstStructure *config = gst_buffer_pool_get_config(pool);
        gst_buffer_pool_config_set_params(config, caps, size, least, most);
        gst_buffer_pool_config_set_allocator(config, allocator, params);
        gst_buffer_pool_set_config(pool, config);
    }
    gst_query_add_allocation_pool(query, pool, size, least, most);
}

// Memory of another kind is upstream's to make, and descriptors from downstream serve as they are.
bool pool_propose(GstQuery *query)
{
    GstCaps *caps;
    GstVideoInfo video;
    gst_query_parse_allocation(query, &caps, NULL);
    if (!caps || !gst_video_info_from_caps(&video, caps))
        return false;
    g_autoptr(GstAllocator) theirs = NULL;
    GstAllocationParams params = {0};
    if (gst_query_get_n_allocation_params(query))
        gst_query_parse_nth_allocation_param(query, 0, &theirs, &params);
    if (GST_IS_FD_ALLOCATOR(theirs) ||
        gst_caps_features_contains(gst_caps_get_features(caps, 0), GST_CAPS_FEATURE_MEMORY_DMABUF))
        return true;
    g_autoptr(GstAllocator) allocator =
        gst_object_ref_sink(g_object_new(gst_opfuse_allocator_get_type(), NULL));
    while (gst_query_get_n_allocation_params(query))
        gst_query_remove_nth_allocation_param(query, 0);
    gst_query_add_allocation_param(query, allocator, &params);
    put_pool(query, caps, (guint)video.size, allocator, &params);
    return true;
}
