# `make deb` writes $(BUILD)/opfuse_VERSION_ARCH.deb. DEB_ARCH=arm64 cross-builds it.
DEB_ARCH ?=
DEB_SOURCE := $(BUILD)/deb/opfuse

.PHONY: deb
# From a copy, because dpkg-buildpackage cleans its folder and writes beside it.
deb: packages-deb $(if $(HAS_PROVIDER),$(ORT_HEADERS)/onnxruntime_c_api.h)
	rm -rf $(BUILD)/deb && mkdir -p $(DEB_SOURCE)
	cp -R Makefile $(wildcard *.md docs) client daemon debian kernels lib proto systemd $(DEB_SOURCE)
	cd $(DEB_SOURCE) && env -u MAKEFLAGS -u BUILD \
		ONNXRUNTIME_INCLUDE='$(if $(HAS_PROVIDER),$(abspath $(ORT_HEADERS)))' \
		dpkg-buildpackage --build=binary --no-sign $(addprefix --host-arch=,$(DEB_ARCH))
	cp $(BUILD)/deb/opfuse_$(VERSION)_*.deb $(BUILD)/
