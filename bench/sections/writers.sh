# shellcheck shell=bash
# Eight writers on one table, alone and beside a reader of the change feed

readonly TWINS=(signups twin) WRITERS=8 INSERTS=1500
next_newcomer=0

# insert_rate TABLE FIRST_NEWCOMER: transactions a second, of all writers together
insert_rate() {
	printf '%s\n' "\set n $2 + :client_id * $INSERTS + :done" '\set done :done + 1' \
		"INSERT INTO $1 (username) VALUES (bench.newcomer(:n));" >"$WORK/script"
	pgbench --no-vacuum --client="$WRITERS" --transactions="$INSERTS" -M prepared \
		-D done=0 --file="$WORK/script" | awk '$1 == "tps" { print $3 }'
}

# Two equal tables take turns to have the filter, and to go first.
writers_turn() {
	local ours=${TWINS[ROUND / 2 % 2]} other=${TWINS[1 - ROUND / 2 % 2]}
	local first=$next_newcomer count=$((WRITERS * INSERTS)) reader=

	next_newcomer=$((first + count))
	[[ $1 == control ]] || sql "CALL bench.attach('$ours')"
	((ROUND % 2)) || sample "writers $1" 'no filter' "$(insert_rate "$other" "$first")"
	if [[ $1 == feed ]]; then
		sql "CALL bench.read_feed('$ours', '$(sql "SELECT bench.feed_cursor('$ours')")', $count)" &
		reader=$!
	fi
	sample "writers $1" "$1" "$(insert_rate "$ours" "$first")"
	[[ ! $reader ]] || wait "$reader"
	((ROUND % 2 == 0)) || sample "writers $1" 'no filter' "$(insert_rate "$other" "$first")"
	[[ $1 == control ]] ||
		sql "CALL bench.require_fed($first, $count)" "SELECT username_bloom.detach('$ours')"
}

start_server
install_functions
for table in "${TWINS[@]}"; do
	load_signups "$table"
done
interleave $((4 * (ROUNDS / 3 + 1))) writers_turn control filter feed
