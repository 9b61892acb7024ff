#!/bin/bash
# Cross-builds the arm64 package in a fresh Debian, and runs the device-free suites under qemu-user.
. tests/long/package/root.sh

step "A cross compiler, and the package's build dependencies for arm64"
fresh_root arm64
copy_checkout
inside "dpkg --add-architecture arm64"
install_inside crossbuild-essential-arm64 qemu-user check:arm64
inside "apt-get -qq --no-install-recommends build-dep -a arm64 /opfuse >/dev/null"

step "The device-free suites"
inside "make -C /opfuse BUILD=build-arm64 CC=aarch64-linux-gnu-gcc \
    PKG_CONFIG=aarch64-linux-gnu-pkg-config TEST_WRAPPER=qemu-aarch64 all test-unit"

step "The package"
inside "cd /opfuse; make deb DEB_ARCH=arm64
    dpkg-deb -x build/opfuse_*_arm64.deb /tmp/unpacked
    qemu-aarch64 /tmp/unpacked/usr/bin/opfused --version
    qemu-aarch64 /tmp/unpacked/usr/bin/opfuse --version"
step "Passed"
