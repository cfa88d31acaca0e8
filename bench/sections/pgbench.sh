# shellcheck shell=bash
# One call a transaction, prepared and not, against an empty function and a SELECT

declare -Ar TRANSACTIONS=([prepared]=8000 [simple]=2500)
readonly AT_A_TIME=100
declare -Ar STATEMENTS=(
	[filter]='SELECT username_maybe_taken(NAME)'
	['empty function']='SELECT bench.empty(NAME)'
	[SELECT]='SELECT true FROM users WHERE username = NAME'
)

# pgbench cannot build strings, so the server spells the name from a number.
race_prepared() {
	pgbench_by_turns "$1" "$AT_A_TIME" users "random(0, $SIZE - 1)" "${@:2}"
}

# The script is written out, each name a literal, and pgbench times each line.
race_simple() {
	local count=$1 statements=("${@:2}") total=$(($# - 1)) nth=0 name

	{
		echo "CALL bench.map_memory('users');"
		sql "SELECT quote_literal(unnest(names))
			FROM bench.draw($SIZE, $ROUND, $((total * count)), 100, false)" |
			while read -r name; do
				echo "${statements[nth++ / AT_A_TIME % total]/NAME/$name};"
			done
	} >"$WORK/script"
	pgbench --no-vacuum --transactions=1 --report-per-command --file="$WORK/script" |
		awk '$3 == "SELECT" { print $1 / 1e3 }' | rates_by_turns "$count" "$AT_A_TIME" "$total"
}

# Each contender follows each of the others in half of the rounds.
pgbench_round() {
	local order=(filter 'empty function' SELECT) statements=() contender rates

	((ROUND % 2)) || order=('empty function' filter SELECT)
	for contender in "${order[@]}"; do
		statements+=("${STATEMENTS[$contender]}")
	done
	[[ $1 == simple ]] || statements=("${statements[@]/NAME/bench.name(:n, false)}")

	sql "SELECT username_bloom.reset_counters('users')"
	rates=$("race_$1" "${TRANSACTIONS[$1]}" "${statements[@]}")
	sample_each "pgbench $1" "$rates" "${order[@]}"
	sql "CALL bench.require_counted('users', ${TRANSACTIONS[$1]}, 0)"
}

share_one_core
start_shared_server
use_table users "$SIZE"
interleave $((4 * ROUNDS)) pgbench_round prepared simple
