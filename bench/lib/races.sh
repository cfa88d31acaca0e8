# shellcheck shell=bash disable=SC2034,SC2153 # variables are shared with the sections
# Ways to run contenders against each other.  Samples go to standard output.

readonly PER_ROW='filter,EXISTS/join,EXISTS/subplan'
readonly PER_BATCH='filter each,= ANY'

# sample RACE CONTENDER VALUE: of the current round, unless it is the warm-up
sample() {
	[[ $3 ]] || die "no measurement of $2 in $1"
	((ROUND == 0)) || printf '%s\t%s\t%s\t%s\n' "$1" "$2" "$ROUND" "$3"
}

# interleave ROUNDS FUNCTION CONTENDER...: calls the function with each
# contender in each round.  A different one starts every time.
interleave() {
	local rounds=$1 function=$2 turn contenders=("${@:3}")

	for ((ROUND = 0; ROUND <= rounds; ROUND++)); do
		for turn in "${!contenders[@]}"; do
			"$function" "${contenders[(ROUND + turn) % ${#contenders[@]}]}"
		done
	done
}

# lookup_race RACE CONTENDERS CALLS NAMES_PER_CALL FREE_PERCENT [MORE_ARGUMENTS]
# Runs bench.race on the current table, then checks the filter's counters.
lookup_race() {
	local filters asked free

	filters=$(grep -oE '(^|,)filter' <<<"$2" | wc -l)
	asked=$((filters * (ROUNDS + 1) * $3 * $4))
	free=$((asked * $5 / 100))
	sql "SELECT username_bloom.reset_counters('$TABLE')" \
		"SELECT * FROM bench.race('$1', '{$2}', $POPULATION, $ROUNDS, $3, $4, $5 ${6+, $6})" \
		"CALL bench.require_counted('$TABLE', $free, $((asked - free)))"
}

# gate_race RACE QUERY CALLS NAMES_PER_CALL FREE_PERCENT [MORE_ARGUMENTS]
# The same for one query with the gate on and off
gate_race() {
	local asked=$(((ROUNDS + 1) * $3 * $4))

	sql "SELECT username_bloom.reset_counters('$TABLE')" \
		"SELECT * FROM bench.race('$1', '{gate on: $2, gate off: $2}', $POPULATION, $ROUNDS, $3, $4, $5 ${6+, $6})" \
		"CALL bench.require_gated('$TABLE', $asked, $((asked * $5 / 100)))"
}

# Confines the section, and all that it starts, to one core.  A round trip then
# costs CPU time only; across cores, waking an idle one costs more than the
# query, by an amount that changes with the scheduler's choices.
share_one_core() {
	local core

	core=$(grep -oP '^Cpus_allowed_list:.*\D\K\d+$' /proc/self/status)
	taskset --pid --cpu-list "$core" "$BASHPID" >/dev/null
}

# pgbench_log TRANSACTIONS OPTION...: one client's log, a line a transaction
pgbench_log() {
	rm -f "$WORK"/pgbench.*
	pgbench --no-vacuum --transactions="$1" --log --log-prefix="$WORK/pgbench" "${@:2}" >/dev/null &&
		cat "$WORK"/pgbench.*
}

# pgbench_rate TRANSACTIONS OPTION...: transactions a second of one client,
# after a tenth of them have warmed its backend
pgbench_rate() {
	pgbench_log "$@" | awk -v warm=$(($1 / 10)) '
		{ now = $5 + $6 / 1e6 }
		NR == warm { start = now }
		END { print (NR - warm) / (now - start) }'
}

# The machine's speed drifts by more than a few percent within a second.  Where
# that matters, one session changes statements every few milliseconds.
#
# rates_by_turns COUNT AT_A_TIME STATEMENTS: reads each transaction's seconds,
# and prints each statement's rate on a line.  A tenth of COUNT is the warm-up.
rates_by_turns() {
	awk -v warm=$(($1 * $3 / 10)) -v size="$2" -v total="$3" '
		NR > warm { turn = int((NR - 1) / size) % total; count[turn]++; spent[turn] += $1 }
		END { for (turn = 0; turn < total; turn++) print count[turn] / spent[turn] }'
}

# pgbench_by_turns COUNT AT_A_TIME TABLES NUMBER STATEMENT...: the rates of
# statements, prepared unless PROTOCOL says otherwise.  In them :n is NUMBER, an expression that may use :done,
# the count of transactions so far.  The session first calls bench.map_memory, or
# the procedure that WARM_UP names, for each table.
pgbench_by_turns() {
	local count=$1 size=$2 number=$4 statements=("${@:5}") tables turn
	local total=${#statements[@]}

	read -ra tables <<<"$3"
	{
		echo '\if :done = 0'
		printf "CALL ${WARM_UP-bench.map_memory}('%s');\n" "${tables[@]}"
		printf '%s\n' '\endif' "\set n $number" "\set turn :done / $size % $total" '\set done :done + 1'
		for turn in "${!statements[@]}"; do
			printf '%s\n' "\if :turn = $turn" "${statements[turn]};" '\endif'
		done
	} >"$WORK/script"
	pgbench_log $((total * count)) -M "${PROTOCOL-prepared}" -D done=0 -f "$WORK/script" |
		awk '{ print $3 / 1e6 }' | rates_by_turns "$count" "$size" "$total"
}

# sample_each RACE VALUES CONTENDER...: the values are one to a line
sample_each() {
	local values contenders=("${@:3}") nth

	mapfile -t values <<<"$2"
	for nth in "${!contenders[@]}"; do
		sample "$1" "${contenders[nth]}" "${values[nth]-}"
	done
}
