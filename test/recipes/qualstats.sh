# shellcheck shell=bash
# pg_qualstats, with and without the setting that docs/recipes.md gives it.

require_qualstats() {
	local major

	require_postgres
	if major=$(packaged_major "$PG_CONFIG"); then
		require_packages "postgresql-$major-pg-qualstats"
	fi
}

# sampled_constants STATEMENT: what it records of two searches after that.
sampled_constants() {
	sql -c "$1" -c 'SET pg_qualstats.enabled = on; SET pg_qualstats.sample_rate = 1; SET enable_seqscan = off' \
		-c 'DO $$ BEGIN PERFORM pg_qualstats_reset(); END $$' \
		-c "SELECT * FROM users WHERE username = 'ada'" \
		-c "SELECT * FROM members WHERE username = 'bob'" \
		-c "SELECT string_agg(nullif(constvalue, ''), ' ' ORDER BY constvalue) FROM pg_qualstats()"
}

qualstats_sees_constants() {
	create_tool_tables
	sql -c 'CREATE EXTENSION pg_qualstats'
	has_both_filters_and_the_key
	expect '' sampled_constants 'RESET ALL'
	expect "'ada'::text 'bob'::text 'bob'::text" sampled_constants "SET $(documented_setting pg_qualstats)"
}
