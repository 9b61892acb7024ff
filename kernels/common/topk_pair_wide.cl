// A position, and a key of 64 bits.
#define KEY ulong
#define PAIR ulong2
#define POSITION_OF(pair) ((int)(pair).x)

INLINE PAIR OWN(make_pair)(KEY key, int position)
{
    return (PAIR)((ulong)position, key);
}

INLINE bool OWN(comes_before)(PAIR a, PAIR b)
{
    return a.y == b.y ? a.x < b.x : a.y < b.y;
}
