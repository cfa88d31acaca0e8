# shellcheck shell=bash disable=SC2034,SC2153 # variables are shared with the sections
# Logins on a table that is partitioned by id, against the same on a plain table.

readonly LOGIN="SELECT * FROM TABLE WHERE username = NAME"
readonly SIDE_LOGIN="SELECT * FROM TABLE WHERE id = (SELECT id FROM side WHERE username = NAME)"

# start_logins_server NAMES: loads the plain table "flat", which has no filter.
start_logins_server() {
	POPULATION=$1
	start_server "${UNLOGGED_LOADS[@]}" "shared_buffers=$((512 + POPULATION / 4000))MB" \
		username_bloom.gate_queries=on username_bloom.max_memory=512MB max_locks_per_transaction=1024
	install_functions
	sql "CALL bench.load_logins('flat', $POPULATION, 0)" 'VACUUM ANALYZE flat'
}

# use_partitions PARTITIONS [SKEW]: makes the table "users" anew.
use_partitions() {
	say "  loading $1 partitions"
	sql 'DROP TABLE IF EXISTS users' "CALL bench.load_logins('users', $POPULATION, $1, ${2-1})" \
		'VACUUM ANALYZE users' "CALL bench.attach('users')" CHECKPOINT
}

# login_seconds PROTOCOL taken|free COUNT WARMED_TABLES QUERY: the seconds of a
# query on "users", and of a login on "flat", in turns.
login_seconds() {
	local name=':n' free=0 ours=${5/TABLE/users} flat=${LOGIN/TABLE/flat}

	[[ $1 == prepared ]] || name="':n'"
	[[ $2 == taken ]] || free=1
	PROTOCOL=$1 WARM_UP=bench.warm_logins pgbench_by_turns "$3" $(($3 / 40)) "$4" \
		"random(0, $POPULATION - 1) * 2654435761 % 4294967291 * 2 + $free" \
		"${ours/NAME/$name}" "${flat/NAME/$name}" | awk '{ print 1 / $1 }'
}

# The turn's name is "LABEL PROTOCOL taken|free".
located_turn() {
	local protocol names count=8000 free=0

	read -r _ protocol names <<<"$1"
	sql "SELECT username_bloom.reset_counters('users')"
	sample_each "logins $1" "$(login_seconds "$protocol" "$names" "$count" 'users flat' "$LOGIN")" \
		partitioned 'one table'
	[[ $names == taken ]] || free=$count
	sql "CALL bench.require_gated('users', $((40000 + count)), $free)"
}

# located_races LABEL
located_races() {
	interleave $(((ROUNDS + 1) / 2)) located_turn "$1 "{prepared,simple}" "{taken,free}
}
