# BENCH holds names and options: see `make bench BENCH=--help`.
BENCH_PYTHON ?= $$(sh tests/long/bench/python.sh $(BUILD)/bench-venv)
RUN_BENCH = python=$(BENCH_PYTHON) && OPFUSE_BUILD=$(abspath $(BUILD)) $$python tests/long/bench

$(BUILD)/tests/bare: $(call objects,tests/long/bench/bare.c) $(ENGINE)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(call libs,OpenCL libcrypto)

.PHONY: bench accuracy bench-programs bench-publish
bench-programs: all $(BUILD)/tests/bare

bench: packages-bench
	$(MAKE) bench-programs
	$(RUN_BENCH) time $(BENCH)

accuracy: packages-bench
	$(MAKE) bench-programs
	$(RUN_BENCH) check $(BENCH)

bench-publish:
	$(RUN_BENCH) publish $(BENCH)
