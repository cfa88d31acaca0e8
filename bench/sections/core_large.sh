# shellcheck shell=bash
# The core alone at 100 times the size (not in the default set)

build_core
"$PROGRAMS/core" fill $((100 * SIZE)) "$ROUNDS"
