# Only the targets that depend on `packages-*` install anything. They build in a second make, which
# sees what was installed.
packages = PKG_CONFIG='$(PKG_CONFIG)' PYTHON='$(PYTHON)' sh debian/packages.sh

.PHONY: packages-demo packages-test packages-lint packages-bench packages-deb packages-root
.PHONY: packages-suite packages-fuzz packages-gstreamer
packages-demo:
	@$(packages) install build run
packages-test:
	@$(packages) install build run test gstreamer
packages-lint:
	@$(packages) install build test lint gstreamer
packages-bench:
	@$(packages) install build run bench
packages-suite:
	@$(packages) install build run suite
packages-fuzz:
	@$(packages) install build run test fuzz
packages-gstreamer:
	@$(packages) install build gstreamer
packages-deb:
	@$(packages) install deb $(if $(DEB_ARCH),,build)
packages-root:
	@$(packages) install root $(if $(filter test-boot,$(MAKECMDGOALS)),boot)

test: packages-test

$(BUILD)/packages-found: debian/packages.txt
	@$(packages) check build
	@mkdir -p $(@D) && touch $@
