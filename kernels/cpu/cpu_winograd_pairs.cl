// Winograd's method on words of two bytes, exactly. The points are 0, +-1, +-2 and infinity, and
// each axis is scaled by 2 or 24, so that the factors are whole numbers that fit a short. Sums may
// wrap. The weights stay bytes, and a group transforms them for a row of positions at a time.

#define PATCH_PADDING PADDING
#define AS_FACTORS widened
#define POSITION_PITCH (CHANNELS * N0 | 1)
#define WEIGHT_STAGE (PATCH * POSITION_PITCH)
#define PANEL_WORDS (9 * CHANNELS * PANEL_WIDTH)

typedef VEC(uint, WIDTH) OWN(wrapping);

INLINE void OWN(transform_data)(vec words[6])
{
    shorts d[6], t[6];
    UNROLL for (int i = 0; i < PATCH; i++)
        d[i] = as_shorts(words[i]);
    if (TILE == 2) {
        t[0] = d[0] - d[2];
        t[1] = d[1] + d[2];
        t[2] = d[2] - d[1];
        t[3] = d[3] - d[1];
    } else {
        shorts near_even = d[4] - (d[2] << 2), near_odd = d[3] - (d[1] << 2);
        shorts far_even = d[4] - d[2], far_odd = d[3] - d[1];
        t[0] = ((d[0] - d[2]) << 2) + far_even;
        t[1] = near_even + near_odd;
        t[2] = near_even - near_odd;
        t[3] = far_even + (far_odd << 1);
        t[4] = far_even - (far_odd << 1);
        t[5] = d[5] - d[3] - (far_odd << 2);
    }
    UNROLL for (int i = 0; i < PATCH; i++)
        words[i] = as_words(t[i]);
}

// What a position takes of three taps. transform_sums makes up what the last lacks of 24.
INLINE shorts OWN(weigh)(int position, shorts first, shorts middle, shorts last)
{
    if (position == 0 || position == PATCH - 1) {
        shorts tap = position ? last : first;
        return TILE == 2 ? tap << 1 : (tap << 2) + (tap << 1);
    }
    if (position > 2)
        return position == 3 ? first + (last << 2) + (middle << 1)
                             : first + (last << 2) - (middle << 1);
    shorts sum = position == 1 ? first + last + middle : first + last - middle;
    return TILE == 2 ? sum : -(sum << 2);
}

INLINE void OWN(transform_sums)(wrapping m[6])
{
    wrapping near_even = m[1] + m[2], near_odd = m[1] - m[2];
    if (TILE == 2) {
        m[0] += near_even;
        m[1] = near_odd + m[3];
        return;
    }
    wrapping far_even = m[3] + m[4], far_odd = m[3] - m[4];
    m[0] += near_even + far_even;
    m[1] = near_odd + 2 * far_odd;
    m[2] = near_even + 4 * far_even;
    m[3] = near_odd + 4 * (2 * far_odd + m[5]);
}

// Over 4 or 576. The factor is the inverse of 9, modulo 2^32.
INLINE vec OWN(without_gain)(wrapping sums)
{
    return TILE == 2 ? PASTE(as_int, WIDTH)(sums) >> 2
                     : PASTE(as_int, WIDTH)(sums * 0x38e38e39u) >> 6;
}

INLINE void OWN(transform_row)(global const ushort *panel, vec *stage, int row)
{
    NO_UNROLL for (int i = 0; i < CHANNELS * N0; i++) {
        shorts taps[9], columns[3];
        UNROLL for (int tap = 0; tap < 9; tap++)
            taps[tap] = as_shorts(READ_PAIRS(global, panel + tap * CHANNELS * PANEL_WIDTH + i * WIDTH));
        UNROLL for (int x = 0; x < 3; x++)
            columns[x] = weigh(row, taps[3 * x], taps[3 * x + 1], taps[3 * x + 2]);
        UNROLL for (int x = 0; x < PATCH; x++)
            stage[x * POSITION_PITCH + i] = as_words(weigh(x, columns[0], columns[1], columns[2]));
    }
}

OUTLINE void OWN(stage_row)(global const ushort *panel, vec *stage, int wanted)
{
    UNROLL for (int row = 0; row < PATCH; row++)
        if (row == wanted)
            transform_row(panel, stage, row);
}

// Positions must be asked for in order.
INLINE const PANEL *OWN(find_position)(PARAMS, int panel, uint position, vec *stage)
{
    if (position % PATCH == 0)
        stage_row(panel_at(ARGS, panel, 0), stage, position / PATCH);
    return (const PANEL *)(stage + position % PATCH * POSITION_PITCH);
}

INLINE size_t OWN(next_weights)(PARAMS, int panel, int position)
{
    return (size_t)(panel_at(ARGS, panel, 0) + PANEL_WORDS + position * (PANEL_WORDS / POSITIONS));
}

OUTLINE void OWN(finish_tile)(PARAMS, const vec *from, uint tile, int channel)
{
    tile_origin origin = find_tile(ARGS, tile);
    wrapping rows[TILE][6];
    EACH_POSITION(j, {
        wrapping column[6];
        UNROLL for (int i = 0; i < PATCH; i++)
            column[i] = PASTE(as_uint, WIDTH)(READ_PRODUCT(i * PATCH + j));
        transform_sums(column);
        UNROLL for (int i = 0; i < TILE; i++)
            rows[i][j] = column[i];
    });
    EACH_LINE(i, {
        int y = origin.y + i * DILATION_H;
        transform_sums(rows[i]);
        EACH_RESULT(j, {
            int x = origin.x + j * DILATION_W;
            if (IS_IN_RESULT(y, x))
                store(ARGS, origin.image, y, x, channel, without_gain(rows[i][j]));
        });
    });
}
