constant sampler_t OWN(exact_texel) =
    CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

#define READ_TEXEL(read, row, column) read(WEIGHT_TEXELS, exact_texel, (int2)(column, row))

