# SOAK holds options: see `make soak SOAK=--help`. The networks are the benchmark's.
# FIGURES names the checks to run.
RUN_SOAK = python=$(BENCH_PYTHON) && OPFUSE_BUILD=$(abspath $(BUILD)) OPENBLAS_NUM_THREADS=1 \
	PYTHONPATH=tests $$python -m long.soak
FIGURES ?= urgency splitting clients resizing precompiled cached together board client lengths large idle

$(BUILD)/tests/loader: $(call objects,tests/long/soak/loader.c) $(BUILD)/libopfuse.so
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $< -L$(BUILD) -lopfuse -Wl,-rpath,'$$ORIGIN/..'

.PHONY: soak service-figures
soak: packages-bench
	$(MAKE) all
	$(RUN_SOAK) endurance streams sizes overload $(SOAK)

service-figures: packages-bench
	$(MAKE) all $(BUILD)/tests/loader
	$(RUN_SOAK) $(FIGURES) $(SOAK)
