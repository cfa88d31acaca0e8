# shellcheck shell=bash
# Logins on 10 to 1,000 partitions by id, with two million names whatever the size

# shellcheck source=bench/lib/logins.sh
source "$BENCH/lib/logins.sh"

# The turn's name is "LABEL PROTOCOL off|side|serializable".
rival_turn() {
	local protocol rival query=$LOGIN options=''

	read -r _ protocol rival <<<"$1"
	case $rival in
	off) options='-c username_bloom.gate_queries=off' ;;
	serializable) options='-c default_transaction_isolation=serializable' ;;
	side) query=$SIDE_LOGIN ;;
	esac
	sample_each "logins $1" "$(PGOPTIONS=$options login_seconds "$protocol" taken 120 flat "$query")" \
		partitioned 'one table'
}

first_query_turn() {
	echo "SELECT * FROM users WHERE username = '0';" >"$WORK/script"
	sample 'logins first' "gate $1" \
		"$(PGOPTIONS="-c username_bloom.gate_queries=$1" pgbench_log 1 --file="$WORK/script" |
			awk '{ print $3 / 1e6 }')"
}

memory_turn() {
	sample 'logins memory' "gate $1" \
		"$(sql "SET username_bloom.gate_queries = $1" "SELECT bench.memory_for_array('users', $POPULATION, 10000)")"
}

cold_turn() {
	local table=users

	[[ $1 == partitioned ]] || table=flat
	sample 'logins cold' "$1" "$(sql "SELECT bench.time_cold_logins('$table', $POPULATION, 300)")"
}

share_one_core
start_logins_server 2000000
use_partitions 1000 4
located_races uneven
for partitions in 10 100 1000; do
	use_partitions "$partitions"
	located_races "$partitions"
done

interleave "$ROUNDS" first_query_turn on off
interleave 1 memory_turn on off
interleave 2 cold_turn partitioned 'one table'
sql "SELECT pg_prewarm(oid) FROM pg_class WHERE relkind IN ('r', 'i') AND relname ~ '^(users|flat)'" >/dev/null
interleave 2 rival_turn '1000 '{prepared,simple}' '{off,serializable}
sql "CALL bench.load_side_table('users')" 'VACUUM ANALYZE side, users'
interleave 2 rival_turn '1000 '{prepared,simple}' side'
