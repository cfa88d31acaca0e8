# shellcheck shell=bash
# Free and taken names, by the row and by the batch; pages touched

start_shared_server
use_table users "$SIZE"
ROUNDS=$((3 * ROUNDS)) lookup_race free "$PER_ROW,filter by index" 1 40000 100
ROUNDS=$((3 * ROUNDS)) lookup_race batch "$PER_BATCH" 40 1000 100
ROUNDS=$((5 * ROUNDS)) lookup_race taken "$PER_ROW" 1 5000 0
