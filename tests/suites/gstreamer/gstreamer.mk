$(call objects,tests/suites/gstreamer/watch.c): ALL_CPPFLAGS += $(GSTREAMER_FLAGS)

$(BUILD)/tests/watch: $(call objects,tests/suites/gstreamer/watch.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(call libs,$(GSTREAMER_PACKAGES) jansson)

test-python: $(if $(HAS_GSTREAMER),$(BUILD)/tests/watch)
