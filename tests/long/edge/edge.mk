# Other compilers and drivers, which are fetched into EDGE_FOLDER. EDGE holds models and options: see
# `make edge-compilers EDGE=--help`. The models are the benchmark's.
EDGE_FOLDER ?= $(BUILD)/edge
RUN_EDGE = python=$(BENCH_PYTHON) && OPFUSE_BUILD=$(abspath $(BUILD)) $$python tests/long/edge

.PHONY: edge-compilers test-drivers
edge-compilers: packages-bench
	$(MAKE) all
	$(RUN_EDGE) compilers $(EDGE) --folder '$(EDGE_FOLDER)'

test-drivers: packages-bench
	$(MAKE) $(BUILD)/tests/probe
	$(RUN_EDGE) drivers $(EDGE) --folder '$(EDGE_FOLDER)'
