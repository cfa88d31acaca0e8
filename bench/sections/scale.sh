# shellcheck shell=bash
# A tenth of the size, the size and 10 times the size (not in the default set)

declare -Ar POPULATIONS=([small]=$((SIZE / 10)) [medium]=$SIZE [large]=$((10 * SIZE)))

scale_turn() {
	local seconds

	seconds=$(sql "CALL bench.time_build('$1', NULL)")
	sample "scale $1" build "$seconds"
	sample "scale build" "$1" "$(awk "BEGIN { print $seconds / ${POPULATIONS[$1]} }")"
}

report_sizes() {
	local bytes

	bytes=$(sql "SELECT (bench.status('$1')).size_bytes")
	sample "scale $1" memory "$bytes"
	sample "scale $1" index "$(sql "SELECT pg_relation_size('$1_key')")"
	sample "scale memory" "$1" "$(sql "SELECT $bytes::float8 / ${POPULATIONS[$1]}")"
}

# A rebuild holds two filters for a moment.
start_server "${UNLOGGED_LOADS[@]}" "username_bloom.max_memory=$((16 + SIZE / 20000))MB"
install_functions
for table in small medium large; do
	use_table "$table" "${POPULATIONS[$table]}"
	lookup_race "scale $table" "$PER_ROW" 1 40000 100
	ROUND=1 report_sizes "$table"
done
interleave $(((ROUNDS + 1) / 2)) scale_turn small medium large
