#!/bin/bash
# Installs, uses and purges the package in a fresh Debian where systemd is not running, as in an
# image build.
. tests/long/package/root.sh
model=/usr/share/opfuse/models/tinynet.json

install_package() {
    inside "apt-get -qq --no-install-recommends install /tmp/opfuse.deb"
}

is_cached() {
    inside "opfuse cache list --cache-dir /var/cache/opfuse" | grep "(1 pinned)"
}

build_package

step "With no OpenCL driver, the install succeeds"
fresh_root deb
cp "$package" "$root/tmp/opfuse.deb"
install_inside systemd
install_package 2>&1 | tee "$root/tmp/log"
grep -q "not every model was compiled" "$root/tmp/log" || fail "the install did not say so"

step "Installing a driver fills the cache"
install_inside pocl-opencl-icd
is_cached || fail "the cache is empty"

step "The provider and the element load, and have not brought GStreamer along"
[ -z "${ORT_HEADERS:-}" ] ||
    inside "ldd /usr/lib/*/libopfuse_onnxruntime.so | grep 'libopfuse.so.0 => /'"
inside "test ! -e /usr/lib/*/libgstreamer-1.0.so.0"
install_inside gstreamer1.0-tools gstreamer1.0-plugins-base
inside "gst-inspect-1.0 opfuseinfer | grep 'opfuse inference'"

step "The manual's pages keep the names that they link to"
inside "ls /usr/share/doc/opfuse/{README,CHANGELOG,docs/install}.md"

step "A purge leaves nothing"
inside "dpkg --purge opfuse"
left=$(cd "$root" && find . -iname '*opfuse*' -not -path ./tmp/opfuse.deb)
[ -z "$left" ] || fail "left behind: $left"

step "With a driver, the install fills the cache, as the daemon's user"
install_package
strangers=$(inside "find /var/cache/opfuse -not -user opfuse")
[ -z "$strangers" ] || fail "not the daemon's: $strangers"

step "A member's first load, through socket activation, is a hit; others are refused"
inside "useradd --groups opfuse member; useradd outsider
    install -d -o opfuse -g opfuse /run/opfuse
    runuser -u opfuse -- systemd-socket-activate -l /run/opfuse/opfuse.sock /usr/bin/opfused &
    until [ -S /run/opfuse/opfuse.sock ]; do sleep 0.1; done
    chmod 660 /run/opfuse/opfuse.sock
    runuser -u member -- opfuse bench $model --json | tee /tmp/result
    grep -Eq '\"cache\": ?\"hit\"' /tmp/result
    grep -Eq '\"compiled\": ?0' /tmp/result
    if runuser -u outsider -- opfuse status; then exit 1; fi"

step "Passed"
