#!/bin/bash
# Runs as a unit in the machine that boot.sh starts, once the boot has finished.
set -euxo pipefail
trap 'journalctl --no-pager -u "opfuse*"' EXIT
model=/usr/share/opfuse/models/relu.json
socket=/run/opfuse/opfuse.sock

property() {
    systemctl show --value --property "$1" "${2:-opfused.service}"
}

load_is_a_hit() {
    runuser -u member -- opfuse bench $model --runs 1 --json 2>&1 | grep -E '"compiled": ?0'
}

usermod --append --groups opfuse member

: "The boot filled an empty cache, inside the sandbox"
test "$(property Result opfuse-precompile.service)" = success
load_is_a_hit
grep -E '^Seccomp:\s2' "/proc/$(property MainPID)/status"
test "$(runuser -u opfuse -- id -Gn | tr ' ' '\n' | sort | xargs)" = "opfuse render video"

: "Frames come from dma-bufs, inside the sandbox"
python3 /root/dma_buf.py $model
modprobe --remove vgem
bash /root/camera.sh
if [ "${1:-}" = dma-buf ]; then
    echo "All checks" passed
    exit
fi

: "Only the group may connect"
test "$(stat -c '%G %a' $socket)" = "opfuse 660"
runuser -u outsider -- opfuse status && exit 1

: "The socket outlives a stop, and starts the daemon again"
inode=$(stat -c %i $socket)
systemctl stop opfused.service
test "$(property Result)" = success
load_is_a_hit
test "$(stat -c %i $socket)" = "$inode"

: "The watchdog leaves an idle daemon alone, and replaces one that hangs"
front=$(property MainPID)
sleep 40
test "$(property MainPID)" = "$front"
kill -STOP "$front"
load_is_a_hit || load_is_a_hit
test "$(property MainPID)" != "$front"

: "With a mistake in the config, a client gets an error; mending it takes one restart"
echo nonsense >>/etc/opfuse/opfused.conf
systemctl restart opfused.service && exit 1
timeout 30 opfuse status || test $? = 1
sleep 15
sed -i /^nonsense/d /etc/opfuse/opfused.conf
systemctl restart opfused.service
load_is_a_hit

: "An install on a running system starts the service and fills the cache; a purge stops it"
dpkg --purge opfuse
test ! -e /run/opfuse -a ! -e /var/cache/opfuse
pidof opfused && exit 1
dpkg --install /root/opfuse.deb
load_is_a_hit

: "An upgrade restarts the daemon, and keeps the socket"
inode=$(stat -c %i $socket) front=$(property MainPID)
dpkg --install /root/opfuse.deb
test "$(stat -c %i $socket)" = "$inode" -a "$(property MainPID)" != "$front"
load_is_a_hit

: "An install from source serves in the same way"
dpkg --purge opfuse
cp -R /root/staged/usr/local /usr/
systemd-sysusers
systemctl daemon-reload
systemctl enable --now opfused.socket opfused.service opfuse-precompile.service
hash -r
load_is_a_hit

echo "All checks" passed
