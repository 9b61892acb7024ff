// The register tile that the CPU families share: kernels/cpu/cpu_tile.cl.
#pragma once

#include "codegen/families/common/packing.h"
#include "codegen/families/common/sliding.h"

enum {
    // The most that one array in a kernel's private memory may take. It is a thread's stack.
    CPU_STAGE_BYTES = 256 << 10,
    // The same for an array that must hold the largest of open sizes, of which a run touches less.
    CPU_OPEN_STAGE_BYTES = 1 << 20,
    // What a kernel may count on keeping in a core's own cache.
    CPU_CACHE_BYTES = 256 << 10,
    // Work-groups for each core, so that none waits long for the last.
    CPU_GROUPS_PER_CORE = 4,
    // Multiply-adds of a work-group, about a millisecond's: an urgent run must wait for its end.
    CPU_MOST_GROUP_WORK = 1 << 26,
    CPU_MAX_TILES = 25,
};

struct cpu_tile {
    int m0, n0, width;
};

// As cpu_width, or a narrower one for few columns.
int cpu_width_for(const struct target *target, int64_t columns);
// The equal shares into which to cut a launch. A big core takes several, and a little one is then
// not left with more than it can finish in time.
int cpu_cores(const struct target *target);
int cpu_registers(const struct target *target);
// The fewest shares, from `least` to `most`, into which to cut each of `parts` so that the cores
// finish together.
struct size cpu_even_shares(const struct target *target, struct size parts, struct size least,
                            struct size most);
// A count of blocks as a schedule's value: 0 where it follows each run's sizes.
static inline int cpu_block_count(struct size blocks)
{
    return (int)blocks.literal;
}
// Whether so many bytes fit in private memory at every size, and in the cache at a typical one.
bool cpu_stage_fits(struct size bytes);
// Whether the node is a 1x1 convolution with weights in panels and no stride, groups or method.
bool cpu_is_packed_product(const struct problem *problem, const struct node *node);

// Cycles, roughly, that the tile takes to cover [rows, columns], for each step of the depth.
double cpu_tile_cycles(struct cpu_tile tile, int64_t rows, int64_t columns);
// Fills `tiles` with those that fit the registers, fastest first, and returns their count. They are
// `n0` vectors wide, or of any width where that is 0, and leave `spare` registers.
int cpu_tiles(const struct target *target, int64_t rows, int64_t columns, int n0, int spare,
              struct cpu_tile tiles[CPU_MAX_TILES]);
struct cpu_tile cpu_best_tile(const struct target *target, int64_t rows, int64_t columns);

// Adds the tile's skeleton. The family defines M0 and N0 and says where the panels lie; `depth` is
// that of one call of `multiply`.
void cpu_write_tile(struct writer *writer, int width, int64_t depth, bool private_rows);
// Panels lie in private memory.
void cpu_private_panels(struct writer *writer);
// Panels lie in a dense operand of `count` of them; defines `panel_at(ARGS, index, 0)`. Returns the
// bytes of an element.
int cpu_packed_panels(struct writer *writer, const struct node *node, int operand,
                      struct size count);
// LOOKAHEAD, for `tiles` that share the fetching of a panel with rows of so many bytes.
void cpu_define_lookahead(struct writer *writer, int64_t row_bytes, struct size tiles);
// `store`, and `prefetch_store`. The arena gives a tensor lines that other cores have written, and
// a store that has to wait for one holds up all that follow.
void cpu_write_store(struct writer *writer, struct access access);
// STORE_WIDTH, which it returns, and STORED(p): the lanes of a tile's row that one store takes.
int cpu_define_store_width(struct writer *writer, struct cpu_tile tile, struct size outputs);
// STORE_UNROLL: stores are unrolled only where they take a good share of a tile's time, since
// each copy of the consumers costs time to compile.
void cpu_define_store_unroll(struct writer *writer, int m0, int64_t depth);
