#!/bin/bash
# Boots an x86-64 image that has the package, under emulation, so that a real systemd runs the
# units, and a real kernel exports dma-bufs. guest.sh has the checks; ONLY=dma-buf stops after those.
. tests/long/package/root.sh

build_package
staged=$root/staged
mkdir "$staged"
[ "${ONLY:-}" = dma-buf ] || inside "make -C /opfuse --silent --jobs=$(nproc) install \
    DESTDIR=/staged MODELDIR=/usr/share/opfuse/models"
inside "cc /opfuse/client/examples/camera.c -I/opfuse/client -L/opfuse/build/deb/opfuse/build \
    -lopfuse -o /camera"
camera=$root/camera

step "An image with the package and an empty cache"
fresh_root boot
cp "$package" "$root/root/opfuse.deb"
cp -R tests/long/package/{guest.sh,camera.sh,dma_buf.py} client/python/opfuse "$camera" "$root/root/"
# One small kernel in place of the demo's network: emulated, LLVM is slow.
echo path-exclude=/usr/share/opfuse/models/tinynet.json >"$root/etc/dpkg/dpkg.cfg.d/models"
install -D -m 644 tests/suites/package/relu.json "$root/usr/share/opfuse/models/relu.json"
cp -a "$staged" "$root/root/"
# Debian 12's usual kernel lacks udmabuf, and each cloud kernel lacks vgem.
kernel=linux-image-amd64
if [ "$SUITE" = bookworm ]; then
    kernel=linux-image-6.12-amd64
    echo "deb ${MIRROR:-http://deb.debian.org/debian}-security bookworm-security main" \
        >>"$root/etc/apt/sources.list"
fi
mkdir -p "$root/etc/initramfs-tools/conf.d" "$root/usr/share/initramfs-tools/modules.d"
echo MODULES=list >"$root/etc/initramfs-tools/conf.d/disk"
printf '%s\n' nvme ext4 crc32c_generic >"$root/usr/share/initramfs-tools/modules.d/disk"
install_inside systemd-sysv udev initramfs-tools $kernel pocl-opencl-icd python3-numpy \
    python3-msgpack /root/opfuse.deb
cat >"$root/etc/systemd/system/checks.service" <<UNIT
[Unit]
Requires=multi-user.target
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=bash /root/guest.sh ${ONLY:-}
StandardOutput=tty
UNIT
inside "useradd member; useradd outsider; rm -r /var/cache/opfuse
    systemctl mask serial-getty@ttyS0.service"
rm -f "$root.img"
mkfs.ext4 -q -d "$root" "$root.img" 3G

step "Booting it"
# With -icount the guest's clock counts instructions, so a busy host trips none of its timeouts.
# But it leaps while the guest is idle, so the disk must not wait for the host's.
timeout --foreground 3600 qemu-system-x86_64 -accel tcg -cpu Nehalem -m 2G -nic none -no-reboot \
    -icount shift=0,sleep=off -display none -vga none -serial stdio \
    -kernel "$root/vmlinuz" -initrd "$root/initrd.img" \
    -drive "file=$root.img,format=raw,if=none,id=disk,cache=unsafe" \
    -device nvme,drive=disk,serial=disk \
    -append "root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 systemd.unit=checks.service \
        nvme_core.io_timeout=86400" \
    </dev/null | tee "$root.log"
grep -q "^All checks passed" "$root.log" || fail "see $root.log"
step "Passed"
