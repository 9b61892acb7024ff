#!/bin/sh
# headers.sh DESTINATION [FOLDER]: copies the headers of ONNX Runtime's C API from the folder, or
# else from the system, or else from conda-forge.
set -eu
destination=$1
given=${2:-}

# Releases and distributions each keep them at another depth.
take_from() {
    for folder in "$1" "$1/onnxruntime" "$1/onnxruntime/core/session"; do
        version=$(sed -n 's/^#define ORT_API_VERSION //p' "$folder/onnxruntime_c_api.h" \
            2>/dev/null | tr -cd 0-9)
        if [ "${version:-0}" -ge 24 ]; then
            mkdir -p "$destination"
            cp "$folder"/onnxruntime_*.h "$destination"
            exit
        fi
    done
}

refuse() {
    echo "$1" >&2
    exit 1
}

if [ -n "$given" ]; then
    take_from "$given"
    refuse "$given has no onnxruntime_c_api.h of ONNX Runtime 1.24 or later."
fi
take_from /usr/local/include
take_from /usr/include

conda=$(command -v micromamba || command -v mamba || command -v conda) || refuse \
    "The provider needs the headers of ONNX Runtime 1.24 or later. Name their folder in
ONNXRUNTIME_INCLUDE, or install micromamba to have them fetched from conda-forge."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Headers are the same for every machine. The variables keep the tool out of the home folder.
HOME=$scratch MAMBA_ROOT_PREFIX=$scratch CONDA_PKGS_DIRS=$scratch CONDA_SUBDIR=linux-64 \
    "$conda" create --quiet --yes --no-deps --override-channels --channel conda-forge \
    --prefix "$scratch/prefix" 'onnxruntime-cpp=1.24.*=*cpu' >&2
take_from "$scratch/prefix/include"
refuse "conda-forge's onnxruntime-cpp has no onnxruntime_c_api.h."
