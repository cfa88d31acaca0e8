# shellcheck shell=bash
# Free names with the index in neither shared buffers nor the kernel's cache

start_shared_server
use_table users "$SIZE"
ROUNDS=$(((ROUNDS + 1) / 2)) lookup_race cold "$PER_ROW" 1 20000 100 "evict => 'users_key'"
