#!/bin/bash
# What the README tells a newcomer to do, in a fresh Debian, as a user who has sudo.
. tests/long/package/root.sh

as_newcomer() {
    inside "su newcomer -c 'cd /opfuse && $1'"
}

fresh_root newcomer
copy_checkout
install_inside make sudo
inside "useradd --create-home newcomer; chown -R newcomer /opfuse
    echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer"

step "Plain make installs nothing, and says what is missing"
! as_newcomer make 2>"$root/tmp/log" || fail "it built without a compiler"
grep "Missing.* gcc" "$root/tmp/log" || fail "it said: $(cat "$root/tmp/log")"

step "make demo"
as_newcomer "make demo"
step "make test"
as_newcomer "make test"
step "Passed"
