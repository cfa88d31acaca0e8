# shellcheck shell=bash
# 1 to 64 connections, also during a rebuild, with the 99th percentile

start_shared_server
use_table users "$SIZE"
"$PROGRAMS/callers" "$SIZE" $(((ROUNDS + 1) / 2))
