// Loops and vectors, spelled so that a tile stays in registers.

// A value that Mesa must not see through. It ignores pragmas, and would unroll a short loop until
// it spills; and it keeps in registers all that a later step could use again.
#if IS_MESA
#define UNKNOWN(value) ((value) * (int)get_work_dim())
#define LOOP
#else
#define UNKNOWN(value) (value)
#define LOOP NO_UNROLL
#endif
#define TRIPS(count) ((count) <= 1 ? (count) : UNKNOWN(count))

// Runs KEEP(m, sum) on each row of `sums`. Side by side, long consumers would not fit the
// registers.
#if SLICES == 1 && STORE_IS_LONG
#define KEEP_ROWS                                                                                  \
    NO_UNROLL for (int m = 0; m < TRIPS(M0); m++) {                                                \
        KEEP(m, sums[0]);                                                                          \
        UNROLL for (int next = 1; next < M0; next++)                                               \
            sums[next - 1] = sums[next];                                                           \
    }
#else
#define KEEP_ROWS EACH_ROW(m, KEEP(m, sums[m]))
#endif

// A vector's lanes into an array. With vstore, Mesa would keep the array in memory.
#define UNPACK(width, v, to) PASTE(UNPACK_, width)((v), (to), 0)
#define UNPACK_1(v, to, at) to[at] = v
#define UNPACK_2(v, to, at) UNPACK_1(v.lo, to, at), UNPACK_1(v.hi, to, at + 1)
#define UNPACK_4(v, to, at) UNPACK_2(v.lo, to, at), UNPACK_2(v.hi, to, at + 2)
#define UNPACK_8(v, to, at) UNPACK_4(v.lo, to, at), UNPACK_4(v.hi, to, at + 4)
// A vector of `LANE(0)`, `LANE(1)` and so on.
#define PACK(type, width, LANE) (VEC(type, width))(PASTE(LANES_, width)(LANE, 0))
#define LANES_1(LANE, at) LANE(at)
#define LANES_2(LANE, at) LANE(at), LANE(at + 1)
#define LANES_4(LANE, at) LANES_2(LANE, at), LANES_2(LANE, at + 2)
#define LANES_8(LANE, at) LANES_4(LANE, at), LANES_4(LANE, at + 4)
