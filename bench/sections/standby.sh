# shellcheck shell=bash
# Free names on a standby; replay of sign-ups with and without its filter

readonly SIGNUPS=30000
declare -Ar PORTS=([primary]=5432 [standby]=5433 ['no library']=5434)

# Each turn is a new session, so it has a warm-up and a single round of its own.
lookup_turn() {
	local seconds

	seconds=$(PGPORT=${PORTS[$1]} ROUNDS=1 lookup_race turn filter 1 100000 100 "seed => 2 * $ROUND" |
		awk -F '\t' '$1 == "turn" { print $4 }')
	sample "standby lookup" "$1" "$seconds"
}

# The standbys are paused while a round's sign-ups are made and sent, and then
# replay them one after the other.
replay_turn() {
	local first=$((ROUND * SIGNUPS)) rate server

	if [[ $ROUND != "${written_round-}" ]]; then
		written_round=$ROUND
		position=$(sql "CALL bench.sign_up($first, $SIGNUPS)" 'SELECT pg_current_wal_flush_lsn()')
		for server in standby 'no library'; do
			PGPORT=${PORTS[$server]} sql "CALL bench.poll('pg_last_wal_receive_lsn() >= ''$position''')"
		done
	fi
	rate=$(PGPORT=${PORTS[$1]} sql "SELECT bench.time_replay('$position', $SIGNUPS)")
	sample replay "$1" "$rate"
	[[ $1 != standby ]] || PGPORT=${PORTS[$1]} sql "CALL bench.require_fed($first, $SIGNUPS)"
}

start_server
install_functions
load_signups
use_table signups "$SIZE"
start_standby "${PORTS[standby]}" -c username_bloom.standby=on
start_standby "${PORTS['no library']}" -c shared_preload_libraries=
PGPORT=${PORTS[standby]} sql "CALL bench.await('signups')"
for server in standby 'no library'; do
	PGPORT=${PORTS[$server]} sql "SELECT FROM pg_prewarm('signups_key')" 'SELECT pg_wal_replay_pause()'
done

interleave "$ROUNDS" lookup_turn primary standby
interleave $((2 * ROUNDS)) replay_turn 'no library' standby
