// Where the planes of each pixel format lie.
#include "base/util.h"
#include "client/library/client.h"

// A pixel has `bytes` in the first plane. The others have half its rows, and its rows' bytes and
// stride over `divisor`.
static const struct layout {
    const char *name;
    size_t planes, bytes, divisor;
    int width_step, height_step;
} layouts[] = {
    [OPFUSE_NV12] = {"NV12", 2, 1, 1, 2, 2}, [OPFUSE_I420] = {"I420", 3, 1, 2, 2, 2},
    [OPFUSE_YUYV] = {"YUYV", 1, 2, 1, 2, 1}, [OPFUSE_RGB] = {"RGB", 1, 3, 1, 1, 1},
    [OPFUSE_BGR] = {"BGR", 1, 3, 1, 1, 1},
};

static bool check_size(const struct layout *layout, int width, int height, size_t stride,
                       struct error *error)
{
    if (width < 1 || height < 1 || width % layout->width_step || height % layout->height_step)
        return fail(error, ERROR_BAD_REQUEST, "a frame of %s cannot be %d by %d", layout->name,
                    width, height);
    uint64_t row_bytes = (uint64_t)width * layout->bytes;
    if (stride && (stride < row_bytes || stride % layout->divisor))
        return fail(error, ERROR_BAD_REQUEST,
                    "a frame of %s that is %d wide cannot have a stride of %zu", layout->name,
                    width, stride);
    return (stride ? stride : row_bytes) <= SIZE_MAX / 4 / (size_t)height ||
           fail(error, ERROR_LIMIT_EXCEEDED, "the frame is too large");
}

opfuse_status opfuse_frame_planes(opfuse_pixel_format format, int width, int height, int fd,
                                  size_t stride, opfuse_plane planes[OPFUSE_MAX_PLANES],
                                  size_t *count)
{
    struct error *error = last_error();
    *count = 0;
    if ((size_t)format >= COUNT_OF(layouts))
        return status_of(fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_pixel_format", format),
                         NULL);
    const struct layout *layout = &layouts[format];
    if (!check_size(layout, width, height, stride, error))
        return status_of(false, NULL);
    size_t row_bytes = (size_t)width * layout->bytes;
    planes[0] = (opfuse_plane){fd, 0, stride ? stride : row_bytes, (size_t)height, row_bytes};
    for (size_t i = 1; i < layout->planes; i++) {
        const opfuse_plane *before = &planes[i - 1];
        planes[i] = (opfuse_plane){fd, before->offset + before->rows * before->stride,
                                   planes[0].stride / layout->divisor, (size_t)height / 2,
                                   row_bytes / layout->divisor};
    }
    *count = layout->planes;
    return OPFUSE_OK;
}
