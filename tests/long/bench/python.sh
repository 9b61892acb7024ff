#!/bin/sh
# Prints a Python that has the benchmark's packages: python3 if it does, or else one that this
# installs in the given folder.
set -eu
venv=$1

# Only single rows need tinygrad, timm or onnxscript, and they say so if it is missing.
has_packages() {
    "$1" -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' \
        matplotlib msgpack onnx onnxruntime skimage torch torchvision transformers 2>/dev/null
}

if has_packages python3; then
    echo python3
    exit
fi
if ! [ -e "$venv/complete" ]; then
    python3 -m venv "$venv" >&2
    "$venv/bin/pip" install -r "$(dirname "$0")/requirements.txt" >&2
    touch "$venv/complete"
fi
echo "$venv/bin/python"
