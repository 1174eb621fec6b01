#!/bin/sh
# Install kenlm 0.3.0 on Python 3.13 or later: sh recipes/install_kenlm.sh [PYTHON]
# Its source archive holds C++ from a Cython too old for them, so this generates that again.
set -eu
python=${1:-python3}
"$python" -c 'import kenlm' 2>/dev/null && exit
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$python" -m pip download --quiet --no-deps --no-binary kenlm kenlm==0.3.0 --dest "$scratch"
tar -xf "$scratch/kenlm-0.3.0.tar.gz" -C "$scratch"
"$python" -m pip install --quiet --target "$scratch/tools" cython
PYTHONPATH="$scratch/tools" "$python" -m cython --cplus -3 "$scratch/kenlm-0.3.0/python/kenlm.pyx"
"$python" -m pip install --quiet "$scratch/kenlm-0.3.0"
