// Drivers for CPUs make nothing of OpenCL's own prefetch(). A prefetch never faults.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch((const char *)(address), 0, 2)
#else
#define PREFETCH(address)
#endif

// Takes the line from other cores' caches. LLVM uses x86's instruction only for some of its CPUs.
#if defined(__clang__) && defined(__x86_64__)
#define PREFETCH_TO_WRITE(address) __asm__ volatile("prefetchw (%0)" : : "r"(address))
#elif defined(__clang__) && defined(__aarch64__)
#define PREFETCH_TO_WRITE(address) __builtin_prefetch((const char *)(address), 1, 3)
#else
#define PREFETCH_TO_WRITE(address)
#endif
