#include "codegen/families/gpu/gpu_device.h"

#include "codegen/families/common/words.h"

#include <ctype.h>
#include <stdio.h>

extern const char skeleton_gpu_slots[], skeleton_gpu_ptx[], skeleton_gpu_portable[],
    skeleton_gpu_ptx_matrix[], skeleton_gpu_portable_matrix[];

void gpu_write_primitives(struct writer *writer, const struct problem *problem, bool tensor_cores)
{
    bool runs_ptx = gpu_runs_ptx(problem->target);
    words_define(writer, problem);
    writer_skeleton(writer, skeleton_gpu_slots);
    writer_skeleton(writer, runs_ptx ? skeleton_gpu_ptx : skeleton_gpu_portable);
    if (tensor_cores)
        writer_skeleton(writer, runs_ptx ? skeleton_gpu_ptx_matrix : skeleton_gpu_portable_matrix);
}

bool gpu_lies_in_slots(struct writer *writer, int operand, struct access access)
{
    struct plain_operand plain;
    return writer_is_plain(writer, operand, access, &plain) &&
           access.width * (int)dtype_size(plain.dtype) == SLOT_BYTES && plain.step == 1 &&
           plain.alignment % access.width == 0 &&
           size_divides(access.width, access.view.dims[access.axis], NULL);
}

bool gpu_write_operand(struct writer *writer, char letter, int operand, struct access access)
{
    bool is_copied = gpu_lies_in_slots(writer, operand, access);
    char name[16];
    snprintf(name, sizeof name, "%c_IS_COPIED", toupper(letter));
    writer_define(writer, name, is_copied);
    snprintf(name, sizeof name, "%s_%c", is_copied ? "address" : "load", letter);
    (is_copied ? writer_plain : writer_load)(writer, name, operand, access);
    return is_copied;
}
