#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)


#define DIV(x, name) name##_INTO(x)
#define MOD(x, name) name##_REST(x)

// A vector of width 1 is a scalar.
#define VEC(type, width) PASTE(type, width)
// Pasted directly, since a driver may define the built-ins' own names as macros.
#define VLOAD_NOW(kind, width) vload##kind##width
#define VSTORE_NOW(kind, width) vstore##kind##width
#define VLOAD(width, p) VLOAD_NOW(, width)(0, p)
#define VSTORE(width, v, p) VSTORE_NOW(, width)(v, 0, p)
#define VLOAD_HALF(width, p) VLOAD_NOW(_half, width)(0, p)
#define VSTORE_HALF(width, v, p) VSTORE_NOW(_half, width)(v, 0, p)
#define float1 float
#define half1 half
#define int1 int
#define uint1 uint
#define long1 long
#define ushort1 ushort
#define vload1(zero, p) (*(p))
#define vstore1(v, zero, p) (*(p) = (v))
#define vload_half1 vload_half
#define vstore_half1 vstore_half
