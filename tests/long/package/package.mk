# Checks in a fresh Debian, each of several minutes. They need root, and keep their files in ROOTS.
# SUITE is the release: bookworm is Debian 12, and trixie is 13. `make test-boot ONLY=dma-buf`
# leaves out the checks of the units.
ROOTS ?= $(BUILD)/roots
SUITE ?= bookworm

.PHONY: test-newcomer test-arm64 test-deb test-boot test-unit
test-newcomer test-arm64 test-deb test-boot: test-%: packages-root
	ROOTS='$(abspath $(ROOTS))' SUITE='$(SUITE)' ORT_HEADERS='$(abspath $(dir $(filter %.h,$^)))' \
		env -u MAKEFLAGS bash tests/long/package/$*.sh
test-deb: $(if $(HAS_ORT_HEADERS),$(ORT_HEADERS)/onnxruntime_c_api.h)

# The suites that need no device.
test-unit: $(patsubst tests/suites/%.c,run/%,$(wildcard tests/suites/unit/test_*.c))
