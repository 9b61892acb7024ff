$(BUILD)/tests/suites/client/test_library: $(CLIENT) \
	$(call objects,$(wildcard tests/suites/client/library_*.c))
$(BUILD)/tests/suites/client/test_library: TEST_LIBS = $(call libs,$(CLIENT_PACKAGES))

test-programs: $(BUILD)/generate-manual

# It starts the daemon.
run/client/test_library: all
