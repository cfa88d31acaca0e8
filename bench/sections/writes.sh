# shellcheck shell=bash
# INSERT, COPY and UPDATE with no filter, with one, and with its change feed on

# One session writes the same names to two equal tables, changing tables every
# few milliseconds.  The tables take turns to have the filter.
readonly TWINS=(signups twin) BY_ID=(by_id by_id_twin)
readonly INSERTS=4000 INSERTS_AT_A_TIME=40 COPIED=24000 COPIED_AT_A_TIME=3000
next_newcomer=0

# The control has no filter on either table, and shows the method's own error.
# A renamed trigger does not get the executor's fast path.
writes_turn() {
	local ours=${TWINS[ROUND % 2]} other=${TWINS[1 - ROUND % 2]}
	local first=$((next_newcomer + 1)) values='(username) VALUES (bench.newcomer(:n))' rates

	next_newcomer=$((first + INSERTS + COPIED))
	[[ $1 == control ]] || sql "CALL bench.attach('$ours')"
	[[ $1 != renamed ]] || sql "ALTER TRIGGER username_bloom_default_${ours}_key ON $ours RENAME TO renamed" \
		"CALL bench.await('$ours')"
	[[ $1 != feed ]] || sql "CALL bench.start_feed('$ours', $((first - 1)))"

	rates=$(pgbench_by_turns "$INSERTS" "$INSERTS_AT_A_TIME" "$ours $other" \
		"$first + :done / $((2 * INSERTS_AT_A_TIME)) * $INSERTS_AT_A_TIME + :done % $INSERTS_AT_A_TIME" \
		"INSERT INTO $ours $values" "INSERT INTO $other $values")
	sample_each "insert $1" "$rates" "$1" 'no filter'
	rates=$(sql "CALL bench.map_memory('$ours')" "CALL bench.map_memory('$other')" \
		"SELECT * FROM bench.copy_by_turns('{$ours,$other}', $((first + INSERTS)), $COPIED, $COPIED_AT_A_TIME)")
	sample_each "copy $1" "$rates" "$1" 'no filter'

	[[ $1 == control ]] ||
		sql "CALL bench.require_fed($first, $((INSERTS + COPIED)))" "SELECT username_bloom.detach('$ours')"
}

# update_race RACE COLUMN: sets that column in the round's rows of both tables
update_race() {
	local nth="$first + :done / $((2 * INSERTS_AT_A_TIME)) * $INSERTS_AT_A_TIME + :done % $INSERTS_AT_A_TIME"
	local change="SET $2 = now() WHERE id = :n" rates

	rates=$(pgbench_by_turns "$INSERTS" "$INSERTS_AT_A_TIME" "$ours $other" \
		"($nth) * 2654435761 % $SIZE" "UPDATE $ours $change" "UPDATE $other $change")
	sample_each "$1" "$rates" filter 'no filter'
}

# The first update gives a row new index entries, and leaves it on a page that
# has room for the second to be a heap-only tuple.
updates_round() {
	local ours=${TWINS[ROUND % 2]} other=${TWINS[1 - ROUND % 2]} first=$((ROUND * INSERTS)) before
	local blocks="SELECT bench.blocks_of('$ours', ARRAY(SELECT n * 2654435761 % $SIZE
		FROM generate_series($first, $((first + INSERTS - 1))) n))"

	sql "CALL bench.attach('$ours')"
	update_race 'update indexed' last_post
	# Reading the rows prunes their pages, so both tables must have that done.
	before=$(sql "$blocks")
	sql "${blocks/"'$ours'"/"'$other'"}" >/dev/null
	update_race 'update heap-only' last_login
	sql "CALL bench.require_stayed('$before', '$(sql "$blocks")')" "SELECT username_bloom.detach('$ours')"
}

# by_id_race RACE COPY COUNT AT_A_TIME PARTITIONS: timed inside the server
by_id_race() {
	local first=$((next_newcomer + 1)) rates contenders=(filter 'no filter')

	next_newcomer=$((first + $3))
	((ROUND % 2 == 0)) || contenders=('no filter' filter)
	rates=$(sql "CALL bench.write_by_id($2, $first, $3, $4, $5, NULL, NULL)" | tr '\t' '\n')
	sample_each "$1" "$rates" "${contenders[@]}"
	sql "CALL bench.require_fed($first, $3)"
}

# Sign-ups go to the newest of partitions by id.  Scattering them is the worst case.
by_id_round() {
	local ours=${BY_ID[ROUND % 2]}

	sql "CALL bench.attach('$ours')"
	by_id_race 'insert by id, one' false $((2 * INSERTS)) "$INSERTS_AT_A_TIME" 1
	by_id_race 'insert by id, all' false $((2 * INSERTS)) "$INSERTS_AT_A_TIME" 1000
	by_id_race 'copy by id' true $((2 * COPIED)) 300 1
	sql "SELECT username_bloom.detach('$ours')"
}

share_one_core
start_server max_locks_per_transaction=256
install_functions
for table in "${TWINS[@]}"; do
	load_signups "$table"
done
interleave $((2 * (ROUNDS / 2 + 2))) writes_turn control filter feed renamed
for table in "${TWINS[@]}"; do
	sql "ALTER TABLE $table ADD last_login timestamptz, ADD last_post timestamptz, SET (fillfactor = 45)" \
		"CREATE INDEX ON $table (last_post) WHERE last_post IS NOT NULL"
done
interleave $((2 * (ROUNDS / 2 + 2))) updates_round all

sql 'DROP TABLE signups, twin'
for table in "${BY_ID[@]}"; do
	sql "CALL bench.load_by_id('$table', 500000)" CHECKPOINT
done
interleave $((2 * (ROUNDS / 4 + 1))) by_id_round all
