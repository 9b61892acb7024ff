#!/bin/sh
# Stands in for the compiler, so that clang-tidy gets each file's own flags, and make knows which
# files need another look. The compiler's warnings are errors here.
set -eu
previous=
for argument; do
    case $previous in
    -c) source=$argument ;;
    -o) object=$argument ;;
    esac
    previous=$argument
done
cc "$@" -fsyntax-only -Werror
# The analyzer's deep mode takes several times as long.
if ! report=$(clang-tidy --quiet "$source" -- "$@" -fno-caret-diagnostics \
    -Xclang -analyzer-config -Xclang mode=shallow,max-nodes=20000 2>&1); then
    echo "$report" >&2
    exit 1
fi
touch "$object"
