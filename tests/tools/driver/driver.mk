TEST_DRIVER := $(BUILD)/tests/libtest-driver.so

$(TEST_DRIVER): $(call objects,$(filter-out tests/tools/driver/test_%,$(wildcard tests/tools/driver/*.c))) \
		$(call objects,lib/base/target.c lib/base/drivers.c lib/base/target_presets.c lib/base/folder.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -o $@ $^ -ldl

test-programs: $(TEST_DRIVER)
