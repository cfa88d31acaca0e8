# shellcheck shell=bash
# 50%, 90% and 99% free names

start_shared_server
use_table users "$SIZE"
for percent in 50 90 99; do
	lookup_race "mix $percent" "$PER_ROW" 1 20000 "$percent"
	lookup_race "batch mix $percent" "$PER_BATCH" 20 1000 "$percent"
done
