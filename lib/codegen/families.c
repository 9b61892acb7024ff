#include "codegen/families.h"

// One line for each family, so that adding one is adding a line.
#define EACH_FAMILY(X)                                                                             \
    X(cpu_product_depthwise)                                                                       \
    X(cpu_window_product)                                                                          \
    X(cpu_groups)                                                                                  \
    X(depthwise)                                                                                   \
    X(pool_tiled)                                                                                  \
    X(gpu_decode)                                                                                  \
    X(gpu_matvec)                                                                                  \
    X(decode)                                                                                      \
    X(matvec)                                                                                      \
    X(cpu_winograd)                                                                                \
    X(cpu_direct)                                                                                  \
    X(cpu_dots)                                                                                    \
    X(cpu_gemm)                                                                                    \
    X(cpu_attention)                                                                               \
    X(gpu_stem)                                                                                    \
    X(gpu_expand)                                                                                  \
    X(gpu_winograd)                                                                                \
    X(gpu_mma)                                                                                     \
    X(gpu_gemm)                                                                                    \
    X(gpu_attention)                                                                               \
    X(mobile_attention)                                                                            \
    X(mobile_expand)                                                                               \
    X(mobile_winograd)                                                                             \
    X(mobile_direct)                                                                               \
    X(mobile_gemm)                                                                                 \
    X(topk)                                                                                        \
    X(cumsum)                                                                                      \
    X(scatter)                                                                                     \
    X(compact)                                                                                     \
    X(suppress)                                                                                    \
    X(roi_pool)                                                                                    \
    X(cpu_recurrence)                                                                              \
    X(gpu_recurrence)                                                                              \
    X(mobile_recurrence)                                                                           \
    /* The list ends here. */

#define DECLARE(name) extern const struct family name##_family;
#define ADDRESS(name) &name##_family,

EACH_FAMILY(DECLARE)

const struct family *const families[] = {EACH_FAMILY(ADDRESS) NULL};
