#!/bin/bash
# Runs the camera example in the machine of boot.sh, on the colour bars of the kernel's test camera.
set -euxo pipefail
cd "$(mktemp -d)"

# Its boxes lie on the red, green and blue bars of the eight, below the camera's text.
cat >detector.json <<'JSON'
{"inputs": [{"name": "x", "dtype": "float32", "shape": [1, 3, 9, 16]}], "outputs": ["y"],
 "constants": [{"name": "y", "dtype": "float32", "shape": [3, 6],
                "data": [10.5, 8, 11.5, 9, 1, 0, 6.5, 8, 7.5, 9, 1, 1, 12.5, 8, 13.5, 9, 1, 2]}]}
JSON
cat >classifier.json <<'JSON'
{"inputs": [{"name": "x", "dtype": "float32", "shape": [3, 3, 1, 1]}], "outputs": ["y"],
 "nodes": [{"op": "Flatten", "inputs": ["x"], "outputs": ["y"]}]}
JSON

# One camera has V4L2's interface for a single plane, and one that for many.
modprobe vivid n_devs=2 node_types=1,1 multiplanar=1,2
udevadm settle
for device in /dev/video0 /dev/video1; do
    { /root/camera $device 640x360 detector.json classifier.json || true; } | head -n 30 >lines
    test "$(grep -cE 'object ([0-2]) .* is class \1 ' lines)" = 30
done
