# shellcheck shell=bash
# Writes to an index on an SQL function that is not inlined, whatever the size

readonly POPULATION=100000 TWINS=(users twin)
readonly INSERTS=4000 AT_A_TIME=40 RELOADED=30000
next_newcomer=0

# As in the section "writes", two equal tables take turns to have the filter.
inserts_round() {
	local ours=${TWINS[ROUND % 2]} other=${TWINS[1 - ROUND % 2]}
	local first=$next_newcomer values='VALUES (bench.newcomer(:n))' rates

	next_newcomer=$((first + INSERTS))
	sql "CALL bench.attach('$ours')"
	rates=$(pgbench_by_turns "$INSERTS" "$AT_A_TIME" "$ours $other" \
		"$first + :done / $((2 * AT_A_TIME)) * $AT_A_TIME + :done % $AT_A_TIME" \
		"INSERT INTO $ours $values" "INSERT INTO $other $values")
	sample_each 'functions insert' "$rates" filter 'no filter'
	sql "CALL bench.require_fed($first, $INSERTS)" "SELECT username_bloom.detach('$ours')"
}

# TRUNCATE and a reload, in one transaction of a new session
reload_turn() {
	local seconds

	[[ $1 != filter ]] || sql "CALL bench.attach('reloaded')"
	printf '%s\n' 'BEGIN;' 'TRUNCATE reloaded;' \
		"INSERT INTO reloaded SELECT bench.newcomer(generate_series(0, $RELOADED - 1));" 'COMMIT;' >"$WORK/script"
	seconds=$(pgbench_log 1 --file="$WORK/script" | awk '{ print $3 / 1e6 }')
	sample 'functions reload' "$1" "$seconds"
	[[ $1 != filter ]] || sql "CALL bench.await('reloaded')" "CALL bench.require_fed(0, $RELOADED)" \
		"SELECT username_bloom.detach('reloaded')"
}

share_one_core
start_server "${UNLOGGED_LOADS[@]}" shared_buffers=512MB max_locks_per_transaction=256
install_functions
say '  loading'
sql "CREATE FUNCTION bench.folded(text) RETURNS text IMMUTABLE LANGUAGE sql
		AS 'SELECT lower(\$1) FROM (SELECT) not_inlined'" \
	"CALL bench.load_partitioned('reloaded', 1000, 0)" 'DROP INDEX reloaded_key' \
	'CREATE INDEX reloaded_key ON reloaded (bench.folded(username))'
for table in "${TWINS[@]}"; do
	sql "CREATE TABLE $table AS SELECT bench.name(generate_series(0, $POPULATION - 1), true) AS username" \
		"CREATE UNIQUE INDEX ${table}_key ON $table (bench.folded(username))"
done

interleave $((2 * (ROUNDS / 4 + 1))) inserts_round all
interleave $(((ROUNDS + 2) / 3)) reload_turn filter 'no filter'
