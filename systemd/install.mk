# `make install` and `make uninstall`. Both take DESTDIR and the variables below.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(PREFIX)/etc
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/opfuse
MODELDIR ?= $(DATADIR)/opfuse/models
ZSHDIR ?= $(DATADIR)/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
# Whether programs built with pkg-config are told where the library is.
RPATH ?= $(if $(filter /usr,$(PREFIX)),no,yes)

CONFIG_FILE = $(SYSCONFDIR)/opfuse/opfused.conf
add_rpath = -e '/^Libs:/s|$$| -Wl,-rpath,$${libdir}|'
fill_in = sed -e 's|@VERSION@|$(VERSION)|g; s|@PREFIX@|$(PREFIX)|g; s|@BINDIR@|$(BINDIR)|g' \
	-e 's|@LIBDIR@|$(LIBDIR)|g; s|@INCLUDEDIR@|$(INCLUDEDIR)|g' \
	-e 's|@CONFIG@|$(CONFIG_FILE)|g; s|@MODELDIR@|$(MODELDIR)|g' \
	$(if $(filter yes,$(RPATH)),$(add_rpath))

# How to put each kind of file in its place, and how to take it away: $(1) is the source.
put_program = install -D -m 755 $(1) '$(DESTDIR)$(2)'
put_data = install -D -m 644 $(1) '$(DESTDIR)$(2)'
put_template = $(fill_in) $(1) | $(call put_data,/dev/stdin,$(2))
put_link = ln -sf $(1) '$(DESTDIR)$(2)'
put_config = test -e '$(DESTDIR)$(2)' || $(put_data)
take_data = rm -f '$(DESTDIR)$(2)'
take_program = $(take_data)
take_template = $(take_data)
take_link = $(take_data)
take_config = if cmp -s $(1) '$(DESTDIR)$(2)'; then $(take_data); fi

define newline


endef

define installed_files
$(call $(1)_program,$(BUILD)/opfused,$(BINDIR)/opfused)
$(call $(1)_program,$(BUILD)/opfuse,$(BINDIR)/opfuse)
$(call $(1)_data,$(BUILD)/libopfuse.so,$(LIBDIR)/libopfuse.so.$(VERSION))
$(call $(1)_link,libopfuse.so.$(VERSION),$(LIBDIR)/$(SONAME))
$(call $(1)_link,$(SONAME),$(LIBDIR)/libopfuse.so)
$(if $(HAS_PROVIDER)$(filter take,$(1)),$(call $(1)_data,$(PROVIDER),$(LIBDIR)/$(notdir $(PROVIDER))))
$(call $(1)_data,client/opfuse.h,$(INCLUDEDIR)/opfuse.h)
$(call $(1)_template,client/opfuse.pc.in,$(LIBDIR)/pkgconfig/opfuse.pc)
$(if $(HAS_GSTREAMER)$(filter take,$(1)),$(call $(1)_data,$(PLUGIN),$(PLUGIN:$(BUILD)%=$(LIBDIR)%)))
$(call $(1)_config,daemon/opfused.conf,$(CONFIG_FILE))
$(call $(1)_data,systemd/opfuse.sysusers,$(SYSUSERSDIR)/opfuse.conf)
$(call $(1)_data,systemd/49-opfuse.rules,$(UDEVDIR)/49-opfuse.rules)
$(call $(1)_data,$(DEMO_GRAPH),$(MODELDIR)/$(notdir $(DEMO_GRAPH)))
$(call $(1)_data,client/completion/opfuse.bash,$(DATADIR)/bash-completion/completions/opfuse)
$(call $(1)_data,client/completion/opfuse.fish,$(DATADIR)/fish/vendor_completions.d/opfuse.fish)
$(call $(1)_data,client/completion/_opfuse,$(ZSHDIR)/_opfuse)
$(foreach unit,$(wildcard systemd/*.in),$(newline)\
	$(call $(1)_template,$(unit),$(UNITDIR)/$(notdir $(unit:.in=))))
$(foreach page,$(wildcard client/manual/*.[1-8]) $(BUILD)/opfused.conf.5,$(newline)\
	$(call $(1)_template,$(page),$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page))))
$(foreach page,$(wildcard README.md CHANGELOG.md docs/*.*),$(newline)\
	$(call $(1)_data,$(page),$(DOCDIR)/$(page)))
endef

.PHONY: install uninstall
install: all
	@$(call installed_files,put)
	@echo 'Installed in $(DESTDIR)$(PREFIX). To run it as a service, see docs/install.md.'

# An edited config, your own models and the cache stay.
uninstall:
	@$(call installed_files,take)
	@rmdir '$(DESTDIR)$(MODELDIR)' '$(DESTDIR)$(DATADIR)/opfuse' '$(DESTDIR)$(SYSCONFDIR)/opfuse' \
		'$(DESTDIR)$(DOCDIR)/docs' '$(DESTDIR)$(DOCDIR)' 2>/dev/null || true
