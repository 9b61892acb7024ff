#!/bin/sh
# enter.sh ROOT FOLDER... -- COMMAND...: runs the command in ROOT, where each FOLDER keeps its path.
# It needs no rights, and its mounts end with it.
set -eu
if [ "${1-}" != --unshared ]; then
    exec unshare --map-root-user --mount sh "$0" --unshared "$@"
fi
root=$2
shift 2
set -- /dev /proc /sys "$@"
while [ "$1" != -- ]; do
    mkdir -p "$root$1"
    mount --rbind "$1" "$root$1"
    shift
done
shift
exec unshare --root "$root" "$@"
