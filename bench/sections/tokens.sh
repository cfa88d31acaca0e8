# shellcheck shell=bash
# Unknown text, uuid, bytea and bigint tokens, gated and by lookup, cached and not

readonly CONTENDERS='gate off: lookup, gate on: EXISTS, gate off: EXISTS'

# token_race RACE TOKENS_PER_TURN [MORE_ARGUMENTS]: two contenders ask the filter.
token_race() {
	local asked=$((2 * (ROUNDS + 1) * $2))

	sql "SELECT username_bloom.reset_counters('$table')" \
		"SELECT * FROM bench.race('$1', '{$CONTENDERS}', $SIZE, $ROUNDS, 1, $2, 100 ${3+, $3})" \
		"CALL bench.require_gated('$table', $asked, $asked)"
}

start_shared_server
for type in text uuid bytea bigint; do
	table=tokens_$type
	say "  $table"
	sql "CALL bench.load_tokens('$type', $SIZE)" "VACUUM ANALYZE $table" \
		"CALL bench.attach('$table')" "CALL bench.define_token_contenders('$type')"

	# A few tokens that exist show that each contender can find one.
	sql "SELECT FROM bench.race('check', '{$CONTENDERS}', $SIZE, 0, 1, 100, 50)"
	ROUNDS=$((3 * ROUNDS)) token_race "$type" 20000

	# More tokens than this would bring most of the index back within a turn.
	token_race "$type cold" $((SIZE / 500)) "evict => '${table}_key'"
	sql "SELECT username_bloom.detach('$table')"
done
