$(BUILD)/tests/probe: $(call objects,$(wildcard tests/tools/sweep/*.c)) $(READER) $(ENGINE)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(call libs,$(ENGINE_PACKAGES) $(READER_PACKAGES))

test-python: $(BUILD)/tests/probe

# The long forms of what `make test` samples. SWEEP holds options: see `python3 tests/long/sweep -h`.
.PHONY: sweep-kernels sweep-graphs sweep-quantized sweep-sizes sweep-flow sweep-plans sweep-planning
sweep-kernels sweep-graphs sweep-quantized sweep-sizes sweep-flow sweep-plans sweep-planning: sweep-%: packages-test
	$(MAKE) $(BUILD)/tests/probe
	OPFUSE_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/long/sweep $* $(SWEEP)
