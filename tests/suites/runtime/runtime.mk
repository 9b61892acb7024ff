$(filter $(BUILD)/tests/suites/runtime/%,$(patsubst %.c,$(BUILD)/%,$(wildcard tests/suites/*/test_*.c))): \
	$(call objects,tests/suites/runtime/plans.c)
$(patsubst tests/suites/%.c,run/%,$(wildcard tests/suites/runtime/test_*.c)): $(BUILD)/tests/libtest-driver.so
$(addprefix $(BUILD)/tests/suites/runtime/test_,cache repair): \
	$(call objects,tests/suites/runtime/cache_fixture.c)
