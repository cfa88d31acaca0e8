# shellcheck shell=bash disable=SC2153 # bench/run sets ROUNDS
# A unique key across partitions, against a side table of names that a trigger keeps

readonly NAMES=2000000 TABLES=(checked sided unchecked) WRITERS=8 INSERTS=500
readonly -A CONTENDER=([checked]=add_unique [sided]='side table' [unchecked]='no check')

# use_tables PARTITIONS: makes the three tables anew.
use_tables() {
	local table

	say "  loading $1 partitions"
	for table in "${TABLES[@]}"; do
		sql "CALL bench.load_logins('$table', $NAMES, $1)"
	done
	sql 'CALL bench.add_side_table()' 'VACUUM ANALYZE' \
		"SELECT FROM pg_prewarm('side_names_pkey')" \
		"SELECT FROM pg_class, pg_prewarm(oid) WHERE relkind = 'i' AND relname ~ 'username_idx$'" \
		"CALL bench.attach('unchecked')" "CALL bench.attach('checked')" \
		"SELECT FROM username_bloom.add_unique('checked_key')" "CALL bench.await('checked')" CHECKPOINT
}

drop_tables() {
	sql 'DROP TABLE '{checked,sided,side_names,unchecked}
}

# race RACE METHOD COUNT AT_A_TIME SPREAD: prints the statement that runs it.
race() {
	echo "CALL bench.race_unique('unique $1', '$2', $ROUNDS, $3, $4, $NAMES, $5)"
}

# One session runs them all, and the first COPY maps the memory that it will use.
# Sign-ups go to the newest partition.  Scattering them is the worst case.
# write_races PARTITIONS [STATEMENT...]
write_races() {
	sql 'TRUNCATE bench.unique_samples' \
		"$(race "$1 copy" copy 30000 3000 1)" \
		"$(race "$1 insert" insert 4000 40 1)" \
		"$(race "$1 commit" commit 2000 40 1)" \
		"$(race "$1 scattered" insert 4000 40 "$NAMES")" \
		'CALL bench.require_unique()' "${@:2}" 'TABLE bench.unique_samples'
}

# Every table gets the round's names, which the first of them reserves.
reserve_once_a_round() {
	[[ $1 != "${TABLES[ROUND % 3]}" ]] || first=$(sql "SELECT bench.reserve_names($2)")
}

writers_turn() {
	reserve_once_a_round "$1" $((WRITERS * INSERTS))
	printf '%s\n' "\set n $first + :client_id * $INSERTS + :done" '\set done :done + 1' \
		"INSERT INTO $1 VALUES ($((NAMES - 1)), bench.login(:n));" >"$WORK/script"
	sample 'unique writers' "${CONTENDER[$1]}" \
		"$(pgbench --no-vacuum --client="$WRITERS" --transactions="$INSERTS" -M prepared \
			-D done=0 --file="$WORK/script" | awk '$1 == "tps" { print $3 }')"
}

wal_turn() {
	reserve_once_a_round "$1" 20000
	sample 'unique wal' "${CONTENDER[$1]}" "$(sql "SELECT bench.wal_per_name('$1', $first, 20000, $NAMES)")"
}

# Whole pages in WAL would depend on how often there are checkpoints.
start_server "${UNLOGGED_LOADS[@]}" "shared_buffers=$((1024 + SIZE / 8000))MB" \
	full_page_writes=off max_locks_per_transaction=1024
install_functions

use_tables 100
ROUND=1
sample_each 'unique disk' "$(sql "SELECT bench.tree_bytes('checked') / $NAMES" \
	"SELECT (bench.tree_bytes('sided') + pg_total_relation_size('side_names')) / $NAMES")" \
	add_unique 'side table'
write_races 100 'SET username_bloom.enabled = off' "$(race '100 no filter' insert 400 40 1)" \
	'CALL bench.require_unique(filters => false)'
interleave "$ROUNDS" writers_turn "${TABLES[@]}"
sql 'CALL bench.require_unique()'
interleave 1 wal_turn "${TABLES[@]}"
drop_tables

use_tables 1000
write_races 1000
drop_tables

say "  loading $SIZE names"
sql "CALL bench.load_logins('users', $SIZE, 100)" "CREATE TABLE flat AS TABLE users" 'VACUUM ANALYZE users, flat'
for ((ROUND = 1; ROUND <= 1 + ROUNDS / 5; ROUND++)); do
	sample_each 'unique build' "$(sql \
		"SELECT bench.time_making_unique('users', 'SELECT username_bloom.add_unique(''users_key'')', $SIZE)" \
		"SELECT bench.time_making_unique('flat', 'CREATE UNIQUE INDEX ON flat (username)', $SIZE)")" \
		add_unique 'CREATE UNIQUE INDEX'
done
