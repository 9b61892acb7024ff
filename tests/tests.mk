# Each tests/suites/*/test_*.c is a Check program; each tests/suites/*/test_*.py is a pytest file.
#
# A folder's own .mk file may give a test more objects or archives as prerequisites, more libraries
# in a target-specific TEST_LIBS, and `test-programs` the helpers that its tests start.

# Debian's interpreter, which sees the python3-* packages.
PYTHON ?= /usr/bin/python3
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

C_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/suites/*/test_*.c)))
C_TEST_RUNS := $(C_TESTS:$(BUILD)/tests/suites/%=run/%)
TEST_SUPPORT := $(call objects,$(wildcard tests/tools/support/*.c))

.PHONY: test test-programs test-c test-sanitized test-python $(C_TEST_RUNS)

$(C_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(TEST_SUPPORT) $(ENGINE)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -Wl,--wrap=tcase_create -o $@ $(filter %.o,$^) \
		$(filter %.a,$^) $(ENGINE) $(TEST_LIBS) $(call libs,check $(ENGINE_PACKAGES))

test-programs: all

# One suite, as in `make run/unit/test_base`. TEST_WRAPPER may name an emulator or a debugger.
$(C_TEST_RUNS): run/%: $(BUILD)/tests/suites/%
	OPFUSE_BUILD=$(abspath $(BUILD)) $(TEST_WRAPPER) $<

test-c: test-programs $(C_TEST_RUNS)

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g1 $(SANITIZE)' SWEEP='--seeds 0:100' \
		test-c sweep-plans

# A worker more than there are cores, since many tests wait. A file's tests share their fixtures.
test-python: test-programs
	OPFUSE_BUILD=$(abspath $(BUILD)) OPENBLAS_NUM_THREADS=1 $(PYTHON) -m pytest tests --dist loadfile \
		--numprocesses $$(($$(nproc) + 1)) --maxprocesses 8 $(PYTEST_FLAGS)

test:
	$(MAKE) test-c
	$(MAKE) test-sanitized
	$(MAKE) test-python
