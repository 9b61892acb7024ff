VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PROTOC ?= protoc-c

# msgpack-c renamed its pkg-config file in version 6.
MSGPACK := $(shell $(PKG_CONFIG) --exists msgpack-c 2>/dev/null && echo msgpack-c || echo msgpack)
ENGINE_PACKAGES := $(MSGPACK) OpenCL sqlite3 libcrypto jansson
READER_PACKAGES := $(MSGPACK) jansson libprotobuf-c libcrypto
libs = $(shell $(PKG_CONFIG) --libs $(1)) -lm -pthread

ALL_CPPFLAGS := -I. -Ilib -I$(BUILD)/gen -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=120 \
	-DOPFUSE_VERSION='"$(VERSION)"' $(CPPFLAGS)
ALL_CFLAGS := -std=c11 -fPIC -fvisibility=hidden -pthread -Wall -Wextra -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes $(CFLAGS)
ALL_LDFLAGS := -Wl,--as-needed $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
ENGINE_SOURCES := $(filter-out lib/read/%,$(sort $(shell find lib proto -name '*.c')))
SKELETONS := $(sort $(wildcard kernels/*/*.cl))
ENGINE := $(BUILD)/libengine.a
READER_OBJECTS := $(call objects,$(sort $(wildcard lib/read/*.c)) $(BUILD)/gen/onnx.pb-c.c)
READER := $(BUILD)/libreader.a

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:
all: $(BUILD)/packages-found $(ENGINE)

$(BUILD)/obj/%.o: %.c | $(BUILD)/packages-found
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/gen/skeletons.c: kernels/embed.sh $(SKELETONS)
	@mkdir -p $(@D)
	sh kernels/embed.sh $(SKELETONS) >$@

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: lib/read/%.proto | $(BUILD)/packages-found
	@mkdir -p $(@D)
	$(PROTOC) --proto_path=$(<D) --c_out=$(@D) $<

$(filter $(BUILD)/obj/lib/read/onnx%,$(READER_OBJECTS)): $(BUILD)/gen/onnx.pb-c.h

$(ENGINE): $(call objects,$(ENGINE_SOURCES) $(BUILD)/gen/skeletons.c)
$(READER): $(READER_OBJECTS)
$(ENGINE) $(READER):
	@rm -f $@
	$(AR) rcs $@ $^

clean:
	rm -rf $(BUILD)

# At -O2, GCC leaves loops of unknown length as they are, and these pass over every quantised weight.
$(call objects,lib/graph/host/fields.c): ALL_CFLAGS += -ftree-vectorize

# Each part adds its own targets.
include $(sort $(wildcard daemon/*.mk client/*.mk debian/*.mk systemd/*.mk tests/*.mk tests/*/*/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
