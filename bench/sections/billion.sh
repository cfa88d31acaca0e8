# shellcheck shell=bash disable=SC2153 # bench/run sets ROUNDS
# PostgreSQL with 100 times the size; needs 60 GB of disk (not in the default set)

readonly TABLE=everyone POPULATION=$((100 * SIZE)) EVICT="evict => 'everyone_key'"

# The index is filled along with the table, as a sort would need a third more disk.
load_short_names() {
	[[ $(sql "SELECT to_regclass('$TABLE')") ]] && return
	say "  loading $TABLE"
	"$PROGRAMS/short_names" "$POPULATION" | sql BEGIN \
		"CREATE TABLE $TABLE (username text COLLATE \"C\" NOT NULL)" \
		"CREATE UNIQUE INDEX ${TABLE}_key ON $TABLE (username) WITH (fillfactor = 100)" \
		"COPY $TABLE FROM STDIN (FREEZE)" "ANALYZE $TABLE" COMMIT
}

start_shared_server shared_buffers=1GB "username_bloom.max_memory=$((16 + POPULATION / 300000))MB"
load_short_names
sql "CREATE OR REPLACE FUNCTION bench.name(number bigint, taken boolean) RETURNS text
	AS '$PROGRAMS/bench_support.so', 'bench_short_name' LANGUAGE C IMMUTABLE STRICT" \
	"CALL bench.define_contenders('$TABLE', 'username = name')" \
	"CALL bench.define_gate_contenders('$TABLE')" \
	"CALL bench.evict('${TABLE}_key')" \
	"SELECT FROM username_bloom.attach('$TABLE')" "CALL bench.await('$TABLE')"

ROUND=1 sample_each server "$(sql \
	"SELECT date_part('epoch', (bench.status('$TABLE')).last_build_duration)" \
	"SELECT (bench.status('$TABLE')).size_bytes" \
	"SELECT pg_relation_size('${TABLE}_key')" \
	"SELECT avg(username_bloom.might_contain(bench.name(n, false))::int)
	 FROM generate_series(0, $POPULATION - 1, $POPULATION / 1000000) n")" \
	build memory index passed

ROUNDS=$(((ROUNDS + 1) / 2))
gate_race 'server gate' 'anti join' 1 20000 100 "$EVICT"
lookup_race 'server lookup' "$PER_ROW" 1 20000 100 "$EVICT"

missing=$(sql "SELECT username_bloom.verify('$TABLE') FROM bench.status('$TABLE') WHERE state = 'ready'")
[[ $missing == 0 ]] || die "verify gave \"$missing\", not 0"
ROUND=1 sample server missing "$missing"
