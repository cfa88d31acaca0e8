# shellcheck shell=bash
# Plain SQL with the query gate on, against the same with it off

readonly ROUND_TRIPS=8000 IMPORTED=$((SIZE < 1000000 ? SIZE : 1000000))

import_turn() {
	sample "gate import $free_percent" "$1" "$(sql "SELECT bench.time_import('$1', $((IMPORTED * free_percent / 100)))")"
}

# A change of the setting would have statements planned again, so each turn has
# a session of its own.
round_trip_turn() {
	local rate asked=0

	[[ $1 == off ]] || asked=$ROUND_TRIPS
	sql "SELECT username_bloom.reset_counters('users')"
	rate=$(PGOPTIONS="-c username_bloom.gate_queries=$1" WARM_UP=bench.map_memory_ungated \
		pgbench_by_turns "$ROUND_TRIPS" 100 users "random(0, $SIZE - 1)" \
		'SELECT true FROM users WHERE username = bench.name(:n, false)')
	sample 'gate round trip' "gate $1" "$rate"
	sql "CALL bench.require_gated('users', $asked, $asked)"
}

no_filter_turn() {
	sample 'gate no filter' "gate $1" \
		"$(PGOPTIONS="-c username_bloom.gate_queries=$1" pgbench_rate 4000 -M simple -b select-only)"
}

start_shared_server
use_table users "$SIZE"
sql "CALL bench.define_gate_contenders('users')"
ROUNDS=$((3 * ROUNDS)) gate_race 'gate batch' '= ANY' 40 1000 100
ROUNDS=$((3 * ROUNDS)) gate_race 'gate free' 'anti join' 1 40000 100
ROUNDS=$((5 * ROUNDS)) gate_race 'gate taken' 'anti join' 1 5000 0
for free_percent in 95 50 0; do
	sql "CALL bench.load_import($SIZE, $IMPORTED, $free_percent)"
	contenders=('gate on' 'gate off')
	((free_percent < 95)) || contenders+=('nested loop')
	interleave $(((ROUNDS + 1) / 2)) import_turn "${contenders[@]}"
done
ROUNDS=$(((ROUNDS + 1) / 2)) gate_race 'gate cold' 'anti join' 1 20000 100 "evict => 'users_key'"

# The processes of the server's next start share the client's core.
cluster_ctl stop
share_one_core
cluster_ctl start
use_table users "$SIZE"
pgbench --initialize --quiet --scale=2 2>/dev/null
interleave $((3 * ROUNDS)) round_trip_turn off on
interleave $((3 * ROUNDS)) no_filter_turn off on
