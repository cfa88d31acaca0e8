# shellcheck shell=bash
# INSERT and COPY with no filter, with one, and with its change feed on

readonly INSERTS=4000 COPIED=20000

# What PostgreSQL itself charges for a trigger of the filter's form
readonly EMPTY_TRIGGER='CREATE TRIGGER empty AFTER INSERT OR UPDATE ON signups
	FOR EACH ROW WHEN (bench.empty(NEW.tableoid, NEW.ctid))
	EXECUTE FUNCTION username_bloom.registration()'
next_newcomer=0
attached=false

# All contenders write to the one table, so that its layout favours none.
writes_turn() {
	local first=$((next_newcomer + 1)) rate

	next_newcomer=$((first + INSERTS + COPIED))
	! $attached || sql "SELECT username_bloom.detach('signups')"
	attached=false
	[[ $1 != empty ]] || sql "$EMPTY_TRIGGER"
	[[ $1 == 'no filter' || $1 == empty ]] || { sql "CALL bench.attach('signups')" && attached=true; }
	[[ $1 != feed ]] || sql "CALL bench.start_feed($((first - 1)))"

	rate=$(pgbench_rate "$INSERTS" -M prepared -D "n=$first" "${SCRIPT[@]}")
	sample insert "$1" "$rate"
	rate=$(sql "CALL bench.map_memory('signups')" "SELECT bench.time_copy($((first + INSERTS)), $COPIED)")
	sample copy "$1" "$rate"
	[[ $1 != empty ]] || sql 'DROP TRIGGER empty ON signups'
	! $attached || sql "CALL bench.require_fed($first, $((INSERTS + COPIED)))"
}

write_script signups 'INSERT INTO signups (username) VALUES (bench.newcomer(:n));' '\set n :n + 1'
share_one_core
start_server
install_functions
load_signups
interleave $((3 * ROUNDS)) writes_turn 'no filter' empty filter feed
