#include "codegen/families/cpu/cpu_tile.h"

#include "base/dots.h"
#include "codegen/emit/scalar_text.h"
#include "codegen/families/common/words.h"

#include <math.h>
#include <string.h>

extern const char skeleton_cpu_tile[], skeleton_prefetch[], skeleton_cpu_terms_floats[],
    skeleton_cpu_terms_pairs[], skeleton_cpu_terms_quads[];

enum { MOST_TILE_ROWS = 8 };

int cpu_width_for(const struct target *target, int64_t columns)
{
    return vector_width_for(max64(columns, 4), cpu_width(target));
}

int cpu_cores(const struct target *target)
{
    return (int)max64(max64(target->compute_units, target->little_units), 1);
}

struct size cpu_even_shares(const struct target *target, struct size parts, struct size least,
                            struct size most)
{
    int64_t cores = cpu_cores(target);
    struct size even = size_round_up(least, cores / gcd(cores, size_factor(parts)));
    struct size plenty = size_ceil_div(cores * 2 * CPU_GROUPS_PER_CORE, parts);
    return size_max(least, size_min(most, size_min(even, plenty)));
}

bool cpu_stage_fits(struct size bytes)
{
    return size_typical(bytes) <= CPU_STAGE_BYTES && size_most(bytes) <= CPU_OPEN_STAGE_BYTES;
}

bool cpu_is_packed_product(const struct problem *problem, const struct node *node)
{
    struct sliding conv;
    if (node->primitive != PRIM_CONV || !sliding_of(node, &conv))
        return false;
    struct layer layer = layer_of(problem, node);
    return sliding_is_pointwise(&conv) && conv.groups == 1 && layer_packs_panels(&layer) &&
           layer.method == METHOD_ANY;
}

// x86 has 16 vector registers before AVX-512; Arm and RISC-V have 32.
int cpu_registers(const struct target *target)
{
    bool is_x86 = strcasestr(target->vendor, "intel") || strcasestr(target->vendor, "amd");
    int width = cpu_width(target);
    return width == 8 || (width == 4 && is_x86) ? 16 : 32;
}

// A core starts two multiply-adds and two loads a cycle, and a multiply-add takes over four.
double cpu_tile_cycles(struct cpu_tile tile, int64_t rows, int64_t columns)
{
    double loads = tile.m0 + tile.n0;
    double step = fmax(fmax(tile.m0 * tile.n0, loads), 8.5) / 2 + 0.05 * loads + 0.06 * tile.n0;
    return step *
           (double)(ceil_div(rows, tile.m0) * ceil_div(columns, (int64_t)tile.n0 * tile.width));
}

static void insert_by_speed(struct cpu_tile *tiles, int count, struct cpu_tile tile, int64_t rows,
                            int64_t columns)
{
    double cycles = cpu_tile_cycles(tile, rows, columns);
    for (; count > 0 && cpu_tile_cycles(tiles[count - 1], rows, columns) > cycles; count--)
        tiles[count] = tiles[count - 1];
    tiles[count] = tile;
}

int cpu_tiles(const struct target *target, int64_t rows, int64_t columns, int n0, int spare,
              struct cpu_tile tiles[CPU_MAX_TILES])
{
    static const int shapes[][2] = {
        {1, 1}, {1, 2}, {1, 4}, {1, 8}, {2, 2}, {2, 4}, {2, 5}, {3, 3}, {4, 1},
        {4, 2}, {4, 3}, {4, 4}, {4, 5}, {4, 6}, {5, 2}, {5, 4}, {5, 5}, {6, 2},
        {6, 4}, {7, 1}, {7, 2}, {7, 3}, {8, 1}, {8, 2}, {8, 3},
    };
    _Static_assert(COUNT_OF(shapes) <= CPU_MAX_TILES, "tiles has room for every shape");
    int width = cpu_width_for(target, columns), count = 0;
    for (int i = 0; i < (n0 ? MOST_TILE_ROWS : (int)COUNT_OF(shapes)); i++) {
        struct cpu_tile tile = {n0 ? i + 1 : shapes[i][0], n0 ? n0 : shapes[i][1], width};
        int registers = tile.m0 * tile.n0 + (tile.m0 > 1 ? tile.n0 : 1) + 1 + spare;
        if (registers <= cpu_registers(target) && tile.m0 <= rows + 1 &&
            tile.n0 <= ceil_div(columns, width))
            insert_by_speed(tiles, count++, tile, rows, columns);
    }
    return count;
}

struct cpu_tile cpu_best_tile(const struct target *target, int64_t rows, int64_t columns)
{
    struct cpu_tile tiles[CPU_MAX_TILES] = {0};
    cpu_tiles(target, rows, columns, 0, 0, tiles);
    return tiles[0];
}

// The left side's words are unsigned only for x86, whose instruction takes them first. LLVM 15
// assembles sdot only for a CPU that it knows to have it, so that is given by its encoding.
static void define_dot_instruction(struct writer *writer, const struct target *target)
{
    static const struct {
        const char *text, *registers;
    } instructions[] = {
        [DOT_AVX_VNNI] = {"%{vex%} vpdpbusd %2, %1, %0", "x"},
        [DOT_AVX512_VNNI] = {"vpdpbusd %2, %1, %0", "v"},
        [DOT_NEON] = {".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,"
                      "26,27,28,29,30,31\\n .set .Lv\\\\n, \\\\n\\n .endr\\n"
                      " .inst 0x4e809400 | .L%0 | (.L%1 << 5) | (.L%2 << 16)",
                      "w"},
    };
    if (target->emulates_dots)
        return;
    writer_define_text(
        writer, "DOT_INSTRUCTION",
        arena_printf(writer->arena, "\"%s\"", instructions[target->dot_product].text));
    writer_define_text(
        writer, "DOT_REGISTER",
        arena_printf(writer->arena, "\"%s\"", instructions[target->dot_product].registers));
}

static void write_terms(struct writer *writer, const struct problem *problem)
{
    words_define(writer, problem);
    if (!has_words(problem->root)) {
        writer_skeleton(writer, skeleton_cpu_terms_floats);
    } else if (word_form_of(problem->target).word == DTYPE_U16) {
        writer_skeleton(writer, skeleton_cpu_terms_pairs);
    } else {
        define_dot_instruction(writer, problem->target);
        writer_skeleton(writer, skeleton_cpu_terms_quads);
    }
}

void cpu_write_tile(struct writer *writer, int width, int64_t depth, bool private_rows)
{
    write_terms(writer, writer->kernel->root->stage->problem);
    writer_define(writer, "WIDTH", width);
    writer_define(writer, "K0", depth % 2 != 0 && depth % 3 == 0 ? 3 : 2);
    writer_define_text(writer, "ROW_SPACE", private_rows ? "private" : "global");
    writer_skeleton(writer, skeleton_prefetch);
    writer_skeleton(writer, skeleton_cpu_tile);
}

static void define_panels(struct writer *writer, const char *space, enum dtype dtype)
{
    const char *element = "PANEL_SPACE SUM", *read = "(*(const PANEL_SPACE vec *)(p))";
    if (dtype == DTYPE_F16) {
        element = "PANEL_SPACE half";
        read = "VLOAD_HALF(WIDTH, p)";
    } else if (dtype == DTYPE_U16) {
        element = "PANEL_SPACE ushort";
        read = "READ_PAIRS(PANEL_SPACE, p)";
    }
    writer_define_text(writer, "PANEL_SPACE", space);
    writer_define_text(writer, "PANEL", element);
    writer_define_text(writer, "READ_PANEL(p)", read);
}

void cpu_private_panels(struct writer *writer)
{
    define_panels(writer, "private", DTYPE_F32);
}

int cpu_packed_panels(struct writer *writer, const struct node *node, int operand,
                      struct size count)
{
    struct access access = {EXTENTS(count, size_div(node_count(node->inputs[operand]), count)), 1,
                            1};
    struct plain_operand plain = {0};
    writer_is_plain(writer, operand, access, &plain);
    writer_plain(writer, "panel_at", operand, access);
    define_panels(writer, "global", plain.dtype);
    return (int)dtype_size(plain.dtype);
}

// An open count of tiles sets the pace, but the prefetches for each row must be a constant.
void cpu_define_lookahead(struct writer *writer, int64_t row_bytes, struct size tiles)
{
    struct size step = size_ceil_div(row_bytes, tiles);
    int64_t most = step.open ? ceil_div(row_bytes, 2) : step.literal;
    writer_define(writer, "LOOKAHEAD", size_min(step, most));
    writer_define(writer, "MOST_LOOKAHEAD", most);
}

void cpu_write_store(struct writer *writer, struct access access)
{
    writer_store(writer, "store", access);
    writer_prefetch_store(writer, "prefetch_store", access);
}

// Narrowing two vectors of sums to bytes takes few more instructions than one, and a long function
// of two waits no longer for its steps.
int cpu_define_store_width(struct writer *writer, struct cpu_tile tile, struct size outputs)
{
    const struct kernel *kernel = writer->kernel;
    bool gains = has_words(kernel->root->stage->problem->root) || kernel->size.is_expensive;
    bool joins = gains && tile.width <= 8 && tile.n0 % 2 == 0 &&
                 size_factor(outputs) % (2 * (int64_t)tile.width) == 0;
    int width = joins ? 2 * tile.width : tile.width;
    writer_define(writer, "STORE_WIDTH", width);
    writer_define_text(writer, "STORED(p)",
                       joins ? "(VEC(SUM, STORE_WIDTH))((p)[0], (p)[1])" : "*(p)");
    return width;
}

void cpu_define_store_unroll(struct writer *writer, int m0, int64_t depth)
{
    writer_define(writer, "STORE_UNROLL", depth <= 32 ? m0 : 1);
}
