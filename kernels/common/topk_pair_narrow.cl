// A key of 32 bits above its position, so that one comparison also settles a tie.
#define KEY uint
#define PAIR ulong
#define POSITION_OF(pair) ((int)(pair))

INLINE PAIR OWN(make_pair)(KEY key, int position)
{
    return (ulong)key << 32 | (uint)position;
}

INLINE bool OWN(comes_before)(PAIR a, PAIR b)
{
    return a < b;
}
