#include "run/heap.h"

#include <string.h>

int64_t heap_take(heap *cells, int64_t bytes, int until, int now)
{
    int kept = 0, at = 0;
    list_each (cell, cells)
        if (cell->until >= now)
            cells->items[kept++] = *cell;
    int64_t start = 0;
    for (; at < kept && cells->items[at].start - start < bytes; at++)
        start = cells->items[at].end;
    memmove(&cells->items[at + 1], &cells->items[at], (size_t)(kept - at) * sizeof(struct cell));
    cells->items[at] = (struct cell){start, start + bytes, until};
    cells->count = kept + 1;
    return start;
}

void heap_give_back(heap *cells, int64_t start)
{
    list_each (cell, cells)
        if (cell->start == start)
            cell->until = -1;
}

int64_t heap_end(const heap *cells, int now)
{
    for (int at = cells->count - 1; at >= 0; at--)
        if (cells->items[at].until >= now)
            return cells->items[at].end;
    return 0;
}
