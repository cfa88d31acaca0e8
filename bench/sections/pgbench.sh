# shellcheck shell=bash
# One call a transaction, prepared and not, against an empty function and a SELECT

readonly TRANSACTIONS=8000 AT_A_TIME=100
declare -Ar STATEMENTS=(
	[filter]='SELECT username_maybe_taken(bench.name(:n, false))'
	['empty function']='SELECT bench.empty(bench.name(:n, false))'
	[SELECT]='SELECT true FROM users WHERE username = bench.name(:n, false)'
)

# Each contender follows each of the others in half of the rounds.
pgbench_round() {
	local order=(filter 'empty function' SELECT) rates

	((ROUND % 2)) || order=('empty function' filter SELECT)
	sql "SELECT username_bloom.reset_counters('users')"
	rates=$(pgbench_by_turns "$1" "$TRANSACTIONS" "$AT_A_TIME" users "random(0, $SIZE - 1)" \
		"${STATEMENTS[${order[0]}]}" "${STATEMENTS[${order[1]}]}" "${STATEMENTS[${order[2]}]}")
	sample_each "pgbench $1" "$rates" "${order[@]}"
	sql "CALL bench.require_counted('users', $TRANSACTIONS, 0)"
}

share_one_core
start_shared_server
use_table users "$SIZE"
interleave $((2 * ROUNDS)) pgbench_round prepared simple
