# shellcheck shell=bash
# One call a transaction, prepared and not, against an empty function and a SELECT

readonly TRANSACTIONS=8000
declare -Ar STATEMENTS=(
	[filter]='SELECT username_maybe_taken(bench.name(:n, false))'
	['empty function']='SELECT bench.empty(bench.name(:n, false))'
	[SELECT]='SELECT true FROM users WHERE username = bench.name(:n, false)'
)

pgbench_turn() {
	local rate

	write_script users "\set n random(0, $SIZE - 1)" "${STATEMENTS[$1]};"
	sql "SELECT username_bloom.reset_counters('users')"
	rate=$(pgbench_rate "$TRANSACTIONS" -M "$protocol" "${SCRIPT[@]}")
	sample "pgbench $protocol" "$1" "$rate"
	[[ $1 != filter ]] || sql "CALL bench.require_counted('users', $TRANSACTIONS, 0)"
}

share_one_core
start_shared_server
use_table users "$SIZE"
for protocol in prepared simple; do
	interleave $((2 * ROUNDS)) pgbench_turn filter 'empty function' SELECT
done
