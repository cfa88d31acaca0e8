# shellcheck shell=bash
# Lookups, INSERTs and nested savepoints on hash partitions, whatever the size

readonly POPULATION=500000 TWINS=(users twin)
readonly LOOKUPS=2000 INSERTS=4000 SAVEPOINTS=3000 AT_A_TIME=40
readonly FILTER='SELECT username_maybe_taken(NAME)'
next_newcomer=$POPULATION

# Seconds per round trip.  The planner may give the EXISTS a generic plan, which
# locks every partition, so the same condition also runs as a bare SELECT.
lookups_round() {
	local name='bench.name(:n, false)' seconds
	local query="SELECT true FROM users WHERE username = $name"

	sql "SELECT username_bloom.reset_counters('users')"
	seconds=$(WARM_UP=bench.warm_lookups pgbench_by_turns "$LOOKUPS" "$AT_A_TIME" users \
		"random(0, $POPULATION - 1)" "${FILTER/NAME/$name}" "SELECT EXISTS ($query)" "$query" |
		awk '{ print 1 / $1 }')
	sample_each 'partitions lookup' "$seconds" filter EXISTS/subquery EXISTS/bare
	sql "CALL bench.require_counted('users', $LOOKUPS, 0)"
}

# As in the section "writes", two equal tables take turns to have the filter.
inserts_round() {
	local ours=${TWINS[ROUND % 2]} other=${TWINS[1 - ROUND % 2]}
	local first=$next_newcomer values='(username) VALUES (bench.newcomer(:n))' rates

	next_newcomer=$((first + INSERTS))
	sql "CALL bench.attach('$ours')"
	rates=$(WARM_UP=bench.warm_inserts pgbench_by_turns "$INSERTS" "$AT_A_TIME" "$ours $other" \
		"$first + :done / $((2 * AT_A_TIME)) * $AT_A_TIME + :done % $AT_A_TIME" \
		"INSERT INTO $ours $values" "INSERT INTO $other $values")
	sample_each 'partitions insert' "$rates" filter 'no filter'
	sql "CALL bench.require_fed($first, $INSERTS)" "SELECT username_bloom.detach('$ours')"
}

# One transaction of a new session, with each name as a literal
savepoints_turn() {
	local statement='SELECT EXISTS (SELECT FROM nested WHERE username = NAME)' name seconds

	[[ $1 != filter ]] || statement=$FILTER
	{
		echo 'BEGIN;'
		sql "SELECT quote_literal(unnest(names))
			FROM bench.draw($POPULATION, $ROUND, $SAVEPOINTS, 100, false)" |
			while read -r name; do
				printf '%s\n' 'SAVEPOINT s;' "${statement/NAME/$name};"
			done
		echo 'COMMIT;'
	} >"$WORK/script"
	sql "SELECT username_bloom.reset_counters('nested')"
	seconds=$(pgbench_log 1 --file="$WORK/script" | awk '{ print $3 / 1e6 }')
	sample 'partitions savepoints' "$1" "$seconds"
	[[ $1 != filter ]] || sql "CALL bench.require_counted('nested', $SAVEPOINTS, 0)"
}

share_one_core
start_server "${UNLOGGED_LOADS[@]}" shared_buffers=512MB max_locks_per_transaction=256
install_functions
say '  loading'
sql "CALL bench.load_partitioned('users', 1000, $POPULATION)" \
	"CALL bench.load_partitioned('twin', 1000, $POPULATION)" \
	"CALL bench.load_partitioned('nested', 500, $POPULATION)" CHECKPOINT

sql "CALL bench.attach('users')"
interleave $((ROUNDS / 2 + 1)) lookups_round all
sql "SELECT username_bloom.detach('users')"
interleave $((2 * (ROUNDS / 8 + 1))) inserts_round all
sql "CALL bench.attach('nested')"
interleave $(((ROUNDS + 2) / 3)) savepoints_turn filter EXISTS
