# shellcheck shell=bash
# INSERT and COPY with no filter, with one, and with its change feed on

# A few percent are at stake, and the machine's speed drifts by more than that
# within a second.  So one session writes the same names to two equal tables,
# changing tables every few milliseconds.  They take turns to have the filter.
readonly TWINS=(signups twin)
readonly INSERTS=4000 INSERTS_AT_A_TIME=40 COPIED=20000 COPIED_AT_A_TIME=1000
next_newcomer=0

# insert_by_turns TABLE TABLE FIRST: prints the rate of each, after a tenth of
# the transactions have warmed the backend
insert_by_turns() {
	local values="(username) VALUES (bench.newcomer(:name));"

	write_script "$1 $2" \
		"\set name $3 + :n / (2 * $INSERTS_AT_A_TIME) * $INSERTS_AT_A_TIME + :n % $INSERTS_AT_A_TIME" \
		"\if :n / $INSERTS_AT_A_TIME % 2 = 0" "INSERT INTO $1 $values" \
		'\else' "INSERT INTO $2 $values" '\endif' '\set n :n + 1'
	pgbench_log $((2 * INSERTS)) -M prepared -D n=0 "${SCRIPT[@]}" |
		awk -v warm=$((INSERTS / 5)) -v turn="$INSERTS_AT_A_TIME" '
			NR > warm { side = int((NR - 1) / turn) % 2; count[side]++; spent[side] += $3 / 1e6 }
			END { print count[0] / spent[0], count[1] / spent[1] }'
}

# sample_pair RACE CONTENDER RATE RATE_WITHOUT_A_FILTER
sample_pair() {
	sample "$1" "$2" "$3"
	sample "$1" 'no filter' "$4"
}

# The control has no filter on either table, and shows the method's own error.
writes_turn() {
	local ours=${TWINS[ROUND % 2]} other=${TWINS[1 - ROUND % 2]}
	local first=$((next_newcomer + 1)) rates

	next_newcomer=$((first + INSERTS + COPIED))
	[[ $1 == control ]] || sql "CALL bench.attach('$ours')"
	[[ $1 != feed ]] || sql "CALL bench.start_feed('$ours', $((first - 1)))"

	rates=$(insert_by_turns "$ours" "$other" "$first")
	sample_pair "insert $1" "$1" "${rates% *}" "${rates#* }"
	rates=$(sql "CALL bench.map_memory('$ours')" "CALL bench.map_memory('$other')" \
		"SELECT * FROM bench.copy_by_turns('{$ours,$other}', $((first + INSERTS)), $COPIED, $COPIED_AT_A_TIME)")
	sample_pair "copy $1" "$1" "${rates%$'\n'*}" "${rates#*$'\n'}"

	[[ $1 == control ]] ||
		sql "CALL bench.require_fed($first, $((INSERTS + COPIED)))" "SELECT username_bloom.detach('$ours')"
}

share_one_core
start_server
install_functions
for table in "${TWINS[@]}"; do
	load_signups "$table"
done
interleave $((2 * ROUNDS)) writes_turn control filter feed
