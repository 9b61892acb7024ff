test-programs: $(BUILD)/tests/libfusemount.so

$(BUILD)/tests/libfusemount.so: $(BUILD)/obj/tests/suites/daemon/fuse_mount.o
	@mkdir -p $(@D)
	$(CC) -shared $^ -o $@
