# shellcheck shell=bash
# Free names on a standby; replay of sign-ups with and without its filter

readonly SIGNUPS=20000
declare -Ar PORTS=([primary]=5432 [standby]=5433 ['no library']=5434 [control]=5435)

# The control lacks the library too, and shows the method's own error.
readonly STANDBYS=(standby 'no library' control)
next_newcomer=0

# Each turn is a new session, so it has a warm-up and a single round of its own.
lookup_turn() {
	local seconds

	seconds=$(PGPORT=${PORTS[$1]} ROUNDS=1 lookup_race turn filter 1 100000 100 "seed => 2 * $ROUND" |
		awk -F '\t' '$1 == "turn" { print $4 }')
	sample "standby lookup" "$1" "$seconds"
}

on_standbys() {
	local server

	for server in "${STANDBYS[@]}"; do
		PGPORT=${PORTS[$server]} sql "$@"
	done
}

# Nanoseconds for which a standby's startup process has run
replay_time() {
	local pid

	pid=$(PGPORT=${PORTS[$1]} sql "SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'")
	cut -d ' ' -f 1 "/proc/$pid/schedstat"
}

# replay_round PROCEDURE, which writes the names
#
# The standbys are paused while a round's sign-ups are made and sent.  Then they
# replay them at once, on one core, so that the machine's drift slows all alike.
# One process does all of replay, so its CPU time sets the speed.
replay_round() {
	local first=$next_newcomer position server waiters=() waiter spent
	local -A before

	next_newcomer=$((first + SIGNUPS))
	position=$(sql "CALL bench.$1($first, $SIGNUPS)" 'SELECT pg_current_wal_flush_lsn()')
	on_standbys "CALL bench.poll('pg_last_wal_receive_lsn() >= ''$position''')"
	for server in "${STANDBYS[@]}"; do
		before[$server]=$(replay_time "$server")
	done
	for server in "${STANDBYS[@]}"; do
		PGPORT=${PORTS[$server]} sql 'SELECT pg_wal_replay_resume()' \
			"CALL bench.poll('pg_last_wal_replay_lsn() >= ''$position''')" 'SELECT pg_wal_replay_pause()' &
		waiters+=($!)
	done
	for waiter in "${waiters[@]}"; do
		wait "$waiter"
	done
	for server in "${STANDBYS[@]}"; do
		spent=$(($(replay_time "$server") - ${before[$server]}))
		sample "replay $1" "$server" $((SIGNUPS * 10 ** 9 / spent))
	done
	PGPORT=${PORTS[standby]} sql "CALL bench.require_fed($first, $SIGNUPS)"
}

share_one_core
start_server
install_functions
load_signups signups
use_table signups "$SIZE"
start_standby "${PORTS[standby]}" -c username_bloom.standby=on
start_standby "${PORTS['no library']}" -c shared_preload_libraries=
start_standby "${PORTS[control]}" -c shared_preload_libraries=
PGPORT=${PORTS[standby]} sql "CALL bench.await('signups')"
on_standbys "SELECT FROM pg_prewarm('signups_key')" 'SELECT pg_wal_replay_pause()'

interleave "$ROUNDS" lookup_turn primary standby
interleave $((2 * ROUNDS)) replay_round sign_up load
