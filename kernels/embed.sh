#!/bin/sh
# Writes C source that holds each given FOLDER/NAME.cl as the string skeleton_NAME.
set -eu
for file in "$@"; do
    printf 'const char skeleton_%s[] =\n' "$(basename "$file" .cl)"
    sed -e 's/[\\"?]/\\&/g' -e 's/^/    "/' -e 's/$/\\n"/' "$file"
    printf '    ;\n'
done
printf 'typedef int skeletons_end;\n'
