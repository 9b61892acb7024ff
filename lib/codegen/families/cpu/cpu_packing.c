#include "codegen/families/cpu/cpu_packing.h"

enum { USUAL_COUNTS = 3, MOST_PANEL_VECTORS = 6 };

// Rows that such a layer usually meets: tokens, pixels, or Winograd's tiles.
static const int64_t *usual_rows(const struct layer *layer, bool is_winograd)
{
    static const int64_t tokens[USUAL_COUNTS] = {16, 128, 200},
                         pixels[USUAL_COUNTS] = {49, 196, 3136},
                         tiles[USUAL_COUNTS] = {16, 49, 196};
    return is_winograd ? tiles : layer->is_conv ? pixels : tokens;
}

// The products of pairs are added by an instruction of their own.
static int spare_registers(const struct layer *layer)
{
    return layer->weights->dtype == DTYPE_U16;
}

// For each row; 0 where no tile has that width.
static double usual_cycles(const struct layer *layer, const int64_t *rows, int n0)
{
    double cycles = 0;
    for (int i = 0; i < USUAL_COUNTS; i++) {
        struct cpu_tile tiles[CPU_MAX_TILES];
        if (cpu_tiles(layer->target, rows[i], size_typical(layer->outputs), n0,
                      spare_registers(layer), tiles) == 0)
            return 0;
        cycles +=
            cpu_tile_cycles(tiles[0], rows[i], size_typical(layer->outputs)) / (double)rows[i];
    }
    return cycles;
}

static int panel_vectors(const struct layer *layer, bool is_winograd)
{
    int best = 0;
    double least = 0;
    for (int n0 = 1; n0 <= MOST_PANEL_VECTORS; n0++) {
        double cycles = usual_cycles(layer, usual_rows(layer, is_winograd), n0);
        if (cycles > 0 && (!best || cycles < least)) {
            best = n0;
            least = cycles;
        }
    }
    return best;
}

int cpu_accepted_tiles(const struct layer *layer, bool is_winograd, int64_t rows,
                       struct cpu_tile tiles[CPU_MAX_TILES])
{
    if (!is_winograd && layer_packs_channelwise(layer))
        return 0;
    int n0 = layer->weights->is_constant ? panel_vectors(layer, is_winograd) : 0;
    return cpu_tiles(layer->target, rows, size_typical(layer->outputs), n0, spare_registers(layer),
                     tiles);
}

// cpu_direct takes a column of the window at a time, and cpu_gemm takes taps in any order.
struct packing cpu_packing(const struct layer *layer, int n0)
{
    int64_t width = (int64_t)n0 * cpu_width_for(layer->target, size_typical(layer->outputs));
    return (struct packing){SIZE(width), layer->channels, .by_column = true};
}
