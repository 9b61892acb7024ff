// libopfuse with inputs in the program's own memory.
#include "base/util.h"
#include "tests/suites/client/library_fixture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static int new_file(int seals)
{
    int fd = memfd_create("frame", MFD_ALLOW_SEALING);
    ck_assert(ftruncate(fd, 4096) == 0 && fcntl(fd, F_ADD_SEALS, seals) == 0);
    return fd;
}

// For two planes of three floats, with one in each row.
static void assert_reads_planes(opfuse_tensor *tensor, const opfuse_plane *planes, float first)
{
    for (size_t i = 0; i < 6; i++) {
        const opfuse_plane *plane = &planes[i / 3];
        off_t offset = (off_t)(plane->offset + i % 3 * plane->stride);
        ck_assert_int_eq(pwrite(plane->fd, &(float){first + (float)i}, 4, offset), 4);
    }
    assert_ok(opfuse_run(graph, &tensor, &tensors[1], NULL));
    for (int i = 0; i < 6; i++)
        ck_assert_float_eq(values(1)[i], first + (float)i + 1);
}

START_TEST(imported_planes_are_shared_or_copied)
{
    int sealed = new_file(F_SEAL_SHRINK), loose = new_file(0);
    const opfuse_plane planes[][2] = {{{sealed, 8, 12, 3, 4}, {sealed, 101, 4, 3, 4}},
                                      {{loose, 8, 12, 3, 4}, {loose, 4084, 4, 3, 4}},
                                      {{loose, 200, 7, 3, 4}, {sealed, 200, 9, 3, 4}}};
    opfuse_tensor *imported[3];
    for (int i = 0; i < 3; i++) {
        assert_ok(opfuse_tensor_import(client, planes[i], 2, &imported[i]));
        ck_assert_uint_eq(opfuse_tensor_size(imported[i]), 24);
        ck_assert_ptr_null(opfuse_tensor_data(imported[i]));
        assert_reads_planes(imported[i], planes[i], 10);
    }
    ck_assert_int_eq(status_field("buffers"), 2 + 3);
    assert_ok(opfuse_reconnect(client));
    for (int i = 0; i < 3; i++)
        assert_reads_planes(imported[i], planes[i], 20);
    opfuse_tensor_free(imported[0]);
    assert_reads_planes(imported[2], planes[2], 30);
    assert_status(opfuse_run(graph, &tensors[0], &imported[2], NULL), OPFUSE_UNSUPPORTED);
    ck_assert(ftruncate(loose, 2048) == 0 && close(loose) == 0 && close(sealed) == 0);
    assert_status(opfuse_run(graph, &imported[1], &tensors[1], NULL), OPFUSE_BAD_REQUEST);
    assert_said("shortened");
    assert_ok(opfuse_run(graph, &imported[2], &tensors[1], NULL));
    opfuse_tensor_free(imported[2]);
    ck_assert_int_eq(status_field("buffers"), 2 + 1);

    int fd = new_file(F_SEAL_SHRINK);
    const opfuse_plane misfits[] = {{fd, 4085, 4, 3, 4},     {fd, 0, SIZE_MAX, 3, 4},
                                    {fd, SIZE_MAX, 4, 3, 4}, {fd, 0, 3, 3, 4},
                                    {fd, 0, 4, SIZE_MAX, 4}, {-1, 0, 4, 3, 4}};
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        const opfuse_plane pair[] = {{fd, 0, 4, 3, 4}, misfits[i]};
        assert_status(opfuse_tensor_import(client, pair, 2, imported), OPFUSE_BAD_REQUEST);
        assert_said("plane 1");
    }
    ck_assert_int_eq(status_field("buffers"), 2 + 1);
    close(fd);
}

START_TEST(formats_have_their_planes)
{
    const opfuse_plane wanted[][3] = {
        [OPFUSE_NV12] = {{9, 0, 32, 4, 6}, {9, 128, 32, 2, 6}},
        [OPFUSE_I420] = {{9, 0, 32, 4, 6}, {9, 128, 16, 2, 3}, {9, 160, 16, 2, 3}},
        [OPFUSE_YUYV] = {{9, 0, 32, 4, 12}},
        [OPFUSE_RGB] = {{9, 0, 32, 4, 18}},
        [OPFUSE_BGR] = {{9, 0, 32, 4, 18}}};
    opfuse_plane planes[OPFUSE_MAX_PLANES];
    size_t count;
    for (opfuse_pixel_format format = 0; format < COUNT_OF(wanted); format++) {
        assert_ok(opfuse_frame_planes(format, 6, 4, 9, 32, planes, &count));
        ck_assert(count == 3 || !wanted[format][count].rows);
        for (size_t i = 0; i < count; i++) {
            ck_assert_int_eq(planes[i].fd, 9);
            ck_assert_mem_eq(&planes[i].offset, &wanted[format][i].offset, 4 * sizeof(size_t));
        }
    }
    assert_ok(opfuse_frame_planes(OPFUSE_RGB, 5, 3, 9, 0, planes, &count));
    ck_assert_uint_eq(planes[0].stride, 15);
    assert_status(opfuse_frame_planes(OPFUSE_NV12, 6, 3, 9, 0, planes, &count), OPFUSE_BAD_REQUEST);
    assert_status(opfuse_frame_planes(OPFUSE_I420, 6, 4, 9, 7, planes, &count), OPFUSE_BAD_REQUEST);
    assert_status(opfuse_frame_planes(OPFUSE_YUYV, 6, 4, 9, 8, planes, &count), OPFUSE_BAD_REQUEST);
    assert_status(opfuse_frame_planes(OPFUSE_NV12, 6, 4, 9, SIZE_MAX / 2, planes, &count),
                  OPFUSE_LIMIT_EXCEEDED);
}

void add_plane_cases(TCase *connected, TCase *unconnected)
{
    tcase_add_test(connected, imported_planes_are_shared_or_copied);
    tcase_add_test(unconnected, formats_have_their_planes);
}
