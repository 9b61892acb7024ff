// The primitives of gpu_chain_ptx.cl in plain OpenCL C, for a CPU that stands in for the GPU.

#define count_finished(count) atomic_inc(count)
#define await_count(count, least) while ((int)(atomic_or(count, 0) - (least)) < 0)
#define fetch_ahead(start, bytes, share, shares)
