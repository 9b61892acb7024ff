# shellcheck shell=bash
# Sourced by the checks that need a fresh Debian. They run as root, from the top of the checkout,
# and change nothing outside ROOTS.
set -euo pipefail
: "${ROOTS:?names the folder for the roots}" "${SUITE:?names the release}"
archives=$ROOTS/$SUITE-archives

step() {
    printf '\n== %s\n' "$*"
}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# fresh_root NAME: sets $root to a copy of a minimal system, which is fetched only once.
fresh_root() {
    [ "$(id -u)" = 0 ] || fail "this check needs root, for chroot"
    mkdir -p "$archives/partial"
    if [ ! -d "$ROOTS/$SUITE" ]; then
        rm -rf "$ROOTS/$SUITE-unfinished"
        debootstrap --variant=minbase "$SUITE" "$ROOTS/$SUITE-unfinished" ${MIRROR:+"$MIRROR"}
        mv "$ROOTS/$SUITE-unfinished" "$ROOTS/$SUITE"
    fi
    root=$ROOTS/$SUITE-$1
    rm -rf "$root"
    cp -a "$ROOTS/$SUITE" "$root"
    cp -L /etc/hosts /etc/resolv.conf "$root/etc/"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
}

# inside SCRIPT: runs it in $root. Its mounts and its processes end with it.
inside() {
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount --pid --fork --kill-child sh -ec '
        mount --bind "$1" "$1"
        mount -t proc proc "$1/proc"
        mount -t sysfs -o ro sysfs "$1/sys"
        mount -t tmpfs shm "$1/dev/shm"
        mount -t devpts -o newinstance,ptmxmode=666 devpts "$1/dev/pts"
        mount --bind "$2" "$1/var/cache/apt/archives"
        exec chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
            ${http_proxy:+"http_proxy=$http_proxy"} bash -eo pipefail -c "$3; exit"
    ' sh "$root" "$archives" "$1"
}

install_inside() {
    inside "apt-get -qq update; apt-get -qq --no-install-recommends install $* >/dev/null"
}

# The files that a clone would have, as they are now, in /opfuse.
copy_checkout() {
    mkdir -p "$root/opfuse"
    git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -xC "$root/opfuse"
}

# Sets $package to one built in a root of this release, whose libraries it then depends on. It has
# the GStreamer element, and the provider if ORT_HEADERS names that one's headers.
build_package() {
    local provider=
    step "The package, built in $SUITE"
    fresh_root builder
    copy_checkout
    install_inside make libgstreamer-plugins-base1.0-dev
    if [ -n "${ORT_HEADERS:-}" ]; then
        cp -R "$ORT_HEADERS" "$root/onnxruntime"
        provider="HAS_PROVIDER=yes ONNXRUNTIME_INCLUDE=/onnxruntime"
    fi
    inside "make -C /opfuse deb $provider"
    # shellcheck disable=SC2034 # for the script that sources this
    package=$(echo "$root"/opfuse/build/opfuse_*.deb)
}
