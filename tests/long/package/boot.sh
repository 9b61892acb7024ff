#!/bin/bash
# Boots an x86-64 image that has the package, under emulation, so that a real systemd runs the
# units. guest.sh has the checks.
. tests/long/package/root.sh

build_package
inside "make -C /opfuse --silent --jobs=$(nproc) install DESTDIR=/staged \
    MODELDIR=/usr/share/opfuse/models"
staged=$root/staged

step "An image with the package and an empty cache"
fresh_root boot
cp "$package" "$root/root/opfuse.deb"
cp tests/long/package/guest.sh "$root/root/"
# One small kernel in place of the demo's network: emulated, LLVM is slow.
echo path-exclude=/usr/share/opfuse/models/tinynet.json >"$root/etc/dpkg/dpkg.cfg.d/models"
install -D -m 644 tests/suites/package/relu.json "$root/usr/share/opfuse/models/relu.json"
cp -a "$staged" "$root/root/"
install_inside systemd-sysv udev linux-image-cloud-amd64 tiny-initramfs pocl-opencl-icd \
    /root/opfuse.deb
cat >"$root/etc/systemd/system/checks.service" <<UNIT
[Unit]
Requires=multi-user.target
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=bash /root/guest.sh
StandardOutput=tty
UNIT
inside "useradd member; useradd outsider; rm -r /var/cache/opfuse
    systemctl mask serial-getty@ttyS0.service"
rm -f "$root.img"
mkfs.ext4 -q -d "$root" "$root.img" 3G

step "Booting it"
# With -icount the guest's clock counts instructions, so a busy host trips none of its timeouts.
timeout --foreground 3600 qemu-system-x86_64 -accel tcg -cpu Nehalem -m 2G -nic none -no-reboot \
    -icount shift=0,sleep=off -display none -serial stdio -kernel "$root/vmlinuz" \
    -drive "file=$root.img,format=raw,if=none,id=disk" -device nvme,drive=disk,serial=disk \
    -append "root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 systemd.unit=checks.service" \
    </dev/null | tee "$root.log"
grep -q "^All checks passed" "$root.log" || fail "see $root.log"
step "Passed"
