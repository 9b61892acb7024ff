// Drivers for CPUs make nothing of OpenCL's own prefetch(). A prefetch never faults.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch((const char *)(address), 0, 2)
#else
#define PREFETCH(address)
#endif
