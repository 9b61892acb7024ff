$(BUILD)/tests/suites/daemon/test_config: $(call objects,daemon/config.c daemon/quota.c)
$(BUILD)/tests/suites/daemon/test_config: TEST_LIBS = $(call libs,inih)
$(BUILD)/tests/suites/daemon/test_scheduler: $(call objects,daemon/executor/scheduler.c)
$(BUILD)/tests/suites/daemon/test_losses: $(call objects,daemon/executor/losses.c)

PRELOADS := $(BUILD)/tests/liballocations.so $(BUILD)/tests/libmishaps.so $(BUILD)/tests/libdma_bufs.so
test-programs: $(PRELOADS)
$(PRELOADS): $(BUILD)/tests/lib%.so: $(BUILD)/obj/tests/suites/daemon/%.o
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -o $@ $^ -ldl
