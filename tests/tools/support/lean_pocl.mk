# pytest starts hundreds of compilers, so it gets a PoCL that starts sooner: see lean_pocl.py.
# The Check suites, the demo and the long runs keep to PoCL as it is installed.
LEAN_POCL := $(BUILD)/tests/pocl
KERNEL_WRITERS := $(SKELETONS) $(shell find lib tests/tools -name '*.[ch]' -o -name '*.cl')

$(LEAN_POCL)/complete: tests/tools/support/lean_pocl.py $(KERNEL_WRITERS) \
		$(wildcard /usr/share/pocl) | $(BUILD)/packages-found
	@$(PYTHON) $< $(@D) $(KERNEL_WRITERS)
	@touch $@

test-python: $(LEAN_POCL)/complete
test-python: private export LD_LIBRARY_PATH := $(abspath $(LEAN_POCL))/lib/here$(LD_LIBRARY_PATH:%=:%)
