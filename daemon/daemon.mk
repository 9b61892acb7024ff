DAEMON_CONFIG ?= /etc/opfuse/opfused.conf
DAEMON_PACKAGES := $(READER_PACKAGES) libuv libsystemd inih
DAEMON_SOURCES := $(sort $(wildcard daemon/*.c daemon/*/*.c))

all: $(BUILD)/opfused

$(BUILD)/obj/daemon/main.o: ALL_CPPFLAGS += -DDEFAULT_CONFIG='"$(DAEMON_CONFIG)"'

$(BUILD)/opfused: $(call objects,$(DAEMON_SOURCES)) $(READER) $(ENGINE)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $^ -o $@ $(call libs,$(ENGINE_PACKAGES) $(DAEMON_PACKAGES))
