# shellcheck shell=bash
# A build against a one-process count(username)

build_turn() {
	local count="SELECT bench.time_count('users', $SIZE)" seconds

	case $1 in
	filter) seconds=$(sql "CALL bench.time_build('users', NULL)") ;;
	count/heap) seconds=$(sql 'SET enable_indexonlyscan = off' "$count") ;;
	count/index) seconds=$(sql 'SET enable_seqscan = off' "$count") ;;
	esac
	sample build "$1" "$seconds"
}

start_shared_server
use_table users "$SIZE"
sql "SELECT FROM pg_prewarm('users')"
interleave "$ROUNDS" build_turn filter count/heap count/index

# verify() returns 0 also if it verified nothing, and then raises a notice.
verified=$(sql 'SET client_min_messages = notice' "SELECT username_bloom.verify('users')" 2>&1)
[[ $verified == 0 ]] || die "the build lost names, or was not verified: $verified"
