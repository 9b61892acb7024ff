# SOAK holds options: see `make soak SOAK=--help`. The networks are the benchmark's.
RUN_SOAK = python=$(BENCH_PYTHON) && OPFUSE_BUILD=$(abspath $(BUILD)) OPENBLAS_NUM_THREADS=1 \
	PYTHONPATH=tests $$python -m long.soak

.PHONY: soak service-figures
soak: packages-bench
	$(MAKE) all
	$(RUN_SOAK) endurance overload $(SOAK)

service-figures: packages-bench
	$(MAKE) all
	$(RUN_SOAK) urgency splitting memory board idle $(SOAK)
