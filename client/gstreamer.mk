# The GStreamer plugin, which `make` builds where GStreamer's headers are.
GSTREAMER_PACKAGES := gstreamer-video-1.0 gstreamer-allocators-1.0
HAS_GSTREAMER := $(shell $(PKG_CONFIG) --atleast-version=1.20 gstreamer-video-1.0 2>/dev/null && echo yes)
GSTREAMER_FLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(GSTREAMER_PACKAGES)))
PLUGIN := $(BUILD)/gstreamer-1.0/libgstopfuse.so
PLUGIN_OBJECTS := $(call objects,$(sort $(wildcard client/gstreamer/*.c)))

all: $(if $(HAS_GSTREAMER),$(PLUGIN))

.PHONY: gstreamer
gstreamer: packages-gstreamer
	$(MAKE) all $(PLUGIN)

$(PLUGIN_OBJECTS): ALL_CPPFLAGS += $(GSTREAMER_FLAGS)

# libopfuse lies in the folder above, here and once installed.
$(PLUGIN): $(PLUGIN_OBJECTS) $(call objects,lib/base/dtype.c lib/base/error.c lib/base/utf8.c) $(BUILD)/libopfuse.so
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,--no-undefined \
		$(if $(filter no,$(RPATH)),,-Wl,-rpath,'$$ORIGIN/..') $^ -o $@ \
		$(call libs,$(GSTREAMER_PACKAGES))
