# shellcheck shell=bash
# The core alone against libbloom, at 10 times the size

build_core
"$PROGRAMS/core" race $((10 * SIZE)) "$ROUNDS"
