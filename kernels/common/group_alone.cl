// Sums over a work-group of one item, as group_shared.cl has them for many.
#define GROUP_MEMORY private
#define EXCHANGE_SIZE 1

// The sum of the values of the items before this one, and that of all.
INLINE int OWN(sum_before)(GROUP_MEMORY int *exchange, int value, int *total)
{
    *total = value;
    return 0;
}
