# The C library and the command. The command holds its own copy of the library's code, so it runs
# from any prefix.
SONAME := libopfuse.so.0
CLIENT_PACKAGES := $(MSGPACK)
COMMAND_PACKAGES := $(READER_PACKAGES) libpng libjpeg OpenCL

LIBRARY_OBJECTS := $(call objects,$(sort $(wildcard client/library/*.c)))
COMMAND_OBJECTS := $(call objects,$(sort $(wildcard client/command/*.c client/command/*/*.c)))
CLIENT := $(BUILD)/libclient.a

all: $(BUILD)/opfuse $(BUILD)/libopfuse.so $(BUILD)/opfused.conf.5

$(BUILD)/obj/client/examples/%.o: ALL_CPPFLAGS += -Iclient

# With base and proto, so that linking against it can reach nothing else of the engine.
$(CLIENT): $(LIBRARY_OBJECTS) $(call objects,$(sort $(wildcard lib/base/*.c proto/*.c)))
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/libopfuse.so.$(VERSION): $(LIBRARY_OBJECTS) $(CLIENT) client/library/exports.map
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,-soname,$(SONAME) \
		-Wl,--version-script=$(filter %.map,$^) $(filter-out %.map,$^) -o $@ \
		$(call libs,$(CLIENT_PACKAGES))

$(BUILD)/libopfuse.so: $(BUILD)/libopfuse.so.$(VERSION)
	ln -sf $(<F) $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/opfuse: $(COMMAND_OBJECTS) $(READER) $(CLIENT) $(ENGINE)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $^ -o $@ $(call libs,$(COMMAND_PACKAGES))

# These are kept in the tree, so that a cross-build need not run their generator. A test checks that
# they are current.
GENERATED_PAGES := client/manual/opfuse.1 \
	$(addprefix client/completion/,opfuse.bash _opfuse opfuse.fish)

$(BUILD)/generate-manual: $(call objects,$(wildcard client/manual/*.c) client/command/catalog.c)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $^ -o $@

.PHONY: manual
manual: $(BUILD)/generate-manual
	$(foreach page,$(GENERATED_PAGES),$< $(notdir $(page)) >$(page) &&) true

$(BUILD)/opfused.conf.5: client/manual/config.awk daemon/opfused.conf
	@mkdir -p $(@D)
	awk -f $^ >$@
