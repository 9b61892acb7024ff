// Writes one kernel: macros and generated functions, followed by a skeleton from kernels/.
//
// A skeleton is OpenCL C 1.2 with one `KERNEL { ... }`. It sees:
//   KERNEL            the signature, with the work-group size
//   BIND_TENSORS;     the kernel's first statement. Its local arrays follow directly
//   GROUP_ID          the work-group's number, an int; never use get_group_id or get_global_id
//   ITEM_ID           the item's number in its group, an int
//   GROUP_SIZE, and the schedule's parameters in upper case
//   PARAMS, ARGS      tensors and sizes, to declare and to pass: `f(PARAMS, int i)`, `f(ARGS, i)`
//   INLINE            to put before a function
//   OUTLINE, RARE     in its place, for a long function or a fall-back. A CPU calls these, since
//                     its compiler takes longer over a function at each level that it is inlined
//   OWN(name)         to put around each name that it declares at file scope, since several kernels
//                     share a program: `INLINE int OWN(f)(int i)`. Uses are bare: `f(i)`
//   DIV(x, NAME), MOD(x, NAME)  for an x that is not negative: quick even where NAME is open
//   MAD(a, b, c)      a * b + c in one instruction, which may or may not round the product
//   UNSEEN_ZERO       to add to the bound of a loop that Mesa and Intel must not unroll
//   VEC(float, 4), VLOAD(4, p), VSTORE(4, v, p), VLOAD_HALF(4, p), VSTORE_HALF(4, v, p)
//                     for any width, 1 included, which may be a macro
//
// Values are `float` for float32 and float16, `double` for float64, `long` for int64 and uint32,
// and `int` for the other dtypes.
#pragma once

#include "codegen/family.h"

// The coordinates by which a skeleton reaches a tensor, and how many elements it takes at once.
struct access {
    struct extents view; // any reshape of the tensor; functions take one int for each axis
    int axis;            // of the view, along which a vector's lanes lie
    int width;           // 1, 2, 4, 8 or 16; the coordinate on `axis` must be a multiple of it
};

// An open size is no constant: only functions with PARAMS can use it, and no array can have it.
void writer_define(struct writer *writer, const char *name, struct size value);
// The same for one that DIV and MOD can take.
void writer_define_divisor(struct writer *writer, const char *name, struct size value);
// The same where no dividend is above `most`, which can be quicker.
void writer_define_divisor_up_to(struct writer *writer, const char *name, struct size value,
                                 struct size most);
void writer_define_text(struct writer *writer, const char *name, const char *text);
// The schedule's values that the skeleton will see, for a family to fit to what fusion has done.
int *writer_parameters(struct writer *writer);
// Defines `name(i, statement)`, which runs the statement for each int i below `count`. It is sure
// to be unrolled, whereas Mesa ignores the pragma on a long loop, and leaves its arrays in memory.
void writer_define_repeat(struct writer *writer, const char *name, int64_t count);

// `VEC(T, width) name(PARAMS, int i0, int i1...)`, with a last parameter `VEC(T, width) inner` for
// an inline operand. The first lane must lie inside the view; lanes past its end read as zero.
void writer_load(struct writer *writer, const char *name, int operand, struct access access);

// A stretch of one axis of a view, from whose start the coordinate then counts.
struct stretch {
    int axis; // not that of a vector's lanes
    struct size start, count;
};

// The same for a stretch. Returns whether all that it reads is *settled*: no launch writes it.
bool writer_load_stretch(struct writer *writer, const char *name, int operand, struct access access,
                         const struct stretch *stretch);

// `void name(PARAMS, int i0, int i1...)`, on a CPU: starts to fetch the memory that a load there
// would read, and never faults. access.width is ignored.
void writer_prefetch(struct writer *writer, const char *name, int operand, struct access access);

// `void name(PARAMS, int i0, int i1..., VEC(T, width) value)`: takes the node's result, runs the
// fused consumers and stores. The first lane must lie inside the view; lanes past its end are
// dropped. One item calls it for each element, and may call it again to replace the value. A kernel
// may have several, of different accesses.
void writer_store(struct writer *writer, const char *name, struct access access);

// The same with a last parameter `const struct early *`, which `load_early(PARAMS, int i0...,
// struct early *)` has filled with what the consumers read, such as a residual. A GPU does not move
// a load above a store, so a loop of plain stores waits for memory each time. Returns how many
// vectors that is. A kernel may have one.
int writer_store_in_two(struct writer *writer, const char *name, struct access access);

// As writer_prefetch, for all that a store there would read and write.
void writer_prefetch_store(struct writer *writer, const char *name, struct access access);

// How many pointwise operations a store runs.
int writer_consumers(const struct writer *writer);

struct plain_operand {
    enum dtype dtype; // in memory
    int64_t step;     // elements between neighbours along the access's axis; 0 if that is open
    // Every address whose coordinate on that axis is 0 is a multiple of this many elements.
    int64_t alignment;
};

// Whether the operand lies in memory with a fixed step along access.axis. Writes nothing.
bool writer_is_plain(struct writer *writer, int operand, struct access access,
                     struct plain_operand *plain);

// For a plain operand: `global const S *name(PARAMS, int i0, int i1...)`, the address of one
// element, where S is the type in memory (`half` for float16). access.width is ignored.
void writer_plain(struct writer *writer, const char *name, int operand, struct access access);

// For an in-place stage: defines `name` as a `global S *` to its result, S being as in writer_plain
// except that float16 is kept as float.
void writer_result(struct writer *writer, const char *name);
// The same for an operand that is the result of such a stage, to go on changing it.
void writer_earlier_result(struct writer *writer, const char *name, int operand);

// Defines `name` as the operand's `image2d_t`.
void writer_image(struct writer *writer, const char *name, int operand);

// Defines `name` as a `global float *` to memory that lasts for this launch.
void writer_scratch(struct writer *writer, const char *name, struct size count);

// Defines `name` as a `global int *` to zeros, which the launch must leave as zeros.
void writer_counters(struct writer *writer, const char *name, struct size count);

// Adds source, normally `skeleton_NAME` for kernels/NAME.cl. All of it follows the macros and the
// generated functions, in the order added, so families can share a file of helpers.
void writer_skeleton(struct writer *writer, const char *source);

void writer_grid(struct writer *writer, struct size groups, int group_size);

// Whether the kernel gains by being a stage of a chain, where its size alone would not tell.
void writer_suits_chain(struct writer *writer, bool suits);

// The skeleton has a `struct ahead`, and a function without barriers that fills it from settled
// loads: `read_ahead(PARAMS, int group, private struct ahead *held)`. A chain calls that before it
// waits for the earlier stages. The kernel has `READ_AHEAD;` after its local arrays, and then
// `held`. Its group must be a whole LARGEST_WORKER: under a condition, the compiler would keep
// `held` in registers throughout the chain.
void writer_reads_ahead(struct writer *writer);

// Independent work of rows by steps, for a function `compute(PARAMS, int row, int step)` that is
// among the functions or skeletons already. `step_work` is about how many operations a call takes.
void write_map_grid(struct writer *writer, struct size rows, struct size steps, int64_t step_work);

// These take integers for sizes too.
#define writer_define(writer, name, value) writer_define(writer, name, SIZE(value))
#define writer_grid(writer, groups, group_size) writer_grid(writer, SIZE(groups), group_size)
#define write_map_grid(writer, rows, steps, work)                                                  \
    write_map_grid(writer, SIZE(rows), SIZE(steps), work)
