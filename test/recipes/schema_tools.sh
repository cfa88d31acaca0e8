# shellcheck shell=bash
# Schema tools, with and without the settings that docs/recipes.md gives them.

REFUSED='would drop unique constraint "members_username"'
NEEDS_VIEW='cannot drop view username_bloom.* because extension'

# Sets NODE to a version that MikroORM accepts: the machine's, or conda-forge's.
install_schema_tools() {
	local prefix=$PG_CACHE/node22

	NODE=$(command -v node)
	if ! printf '%s\n' v22.17.0 "$(node --version)" | sort --version-sort --check=quiet; then
		NODE=$prefix/bin/node
		if [[ ! -x $NODE ]]; then
			command -v micromamba >/dev/null ||
				die "MikroORM needs Node.js 22.17; install it, or micromamba to get it from conda-forge"
			say "Installing conda-forge's Node.js 22 in $prefix"
			micromamba create --yes --quiet --prefix "$prefix" \
				--override-channels --channel conda-forge nodejs=22 >&2
		fi
	fi
	npm ci --prefix schema_tools --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
}

# documented_setting TOOL: the first piece of code in the tool's row.
documented_setting() {
	grep -oP "^\| $1 [^\`]*\`\K[^\`]+" "$ROOT/docs/recipes.md"
}

# configure [PROPERTIES]: adds these to the configuration of both ORMs.
configure() {
	echo "export default { ${1-} };" >setting.js
}

# fails_with PATTERN COMMAND...
fails_with() {
	local output

	! output=$("${@:2}" 2>&1) || die "${*:2}: succeeded"
	grep -q "$1" <<<"$output" || die "${*:2}: expected \"$1\", got \"$output\""
}

create_tool_tables() {
	cd schema_tools || return
	quietly sql -f schema.sql -c "CREATE EXTENSION username_bloom;
		SELECT username_bloom.attach('users_username_unique');
		SELECT username_bloom.add_unique('members_username')"
}

has_both_filters_and_the_key() {
	expect 2 sql -c 'SELECT count(*) FROM username_bloom.filters WHERE username_bloom.wait_ready(index_name)'
	fails_with 'violates unique constraint "members_username"' \
		sql -c "INSERT INTO members SELECT n, 'ada' FROM generate_series(1, 9) n"
}

# migrates_as_documented TOOL COMMAND...
migrates_as_documented() {
	configure "$(documented_setting "$1")"
	INDEX=no fails_with "$REFUSED" "${@:2}"
	quietly "${@:2}"
	expect 0 sql -c 'SELECT count(note) FROM users'
	has_both_filters_and_the_key
}

mikro_orm_keeps_filters() {
	create_tool_tables
	configure
	fails_with "$NEEDS_VIEW" "$NODE" mikro_orm.js
	configure 'schemaGenerator: { ignoreSchema: ["username_bloom"] }'
	fails_with "$REFUSED" "$NODE" mikro_orm.js
	has_both_filters_and_the_key
	migrates_as_documented MikroORM "$NODE" mikro_orm.js
}

drizzle_push() {
	"$NODE" node_modules/.bin/drizzle-kit push "$@" </dev/null
}

drizzle_keeps_filters() {
	create_tool_tables
	configure
	fails_with "$NEEDS_VIEW" drizzle_push \
		--hints '[{"type": "confirm_data_loss", "kind": "schema", "entity": ["username_bloom"]}]'
	has_both_filters_and_the_key
	migrates_as_documented drizzle-kit drizzle_push
}

# dump_for_apgdiff FILE [OPTION...]: apgdiff cannot read psql's own commands.
dump_for_apgdiff() {
	pg_dump --schema-only "${@:2}" | sed '/^\\/d' >"$1"
}

apgdiff_makes_filters() {
	local source=$PGDATABASE

	create_tool_tables
	dump_for_apgdiff partitioned.sql
	fails_with 'Unsupported command.*ATTACH PARTITION' apgdiff partitioned.sql partitioned.sql
	dump_for_apgdiff with_filter.sql --exclude-table='members*'

	PGDATABASE=${source}_target
	createdb "$PGDATABASE"
	sql -f schema.sql -c "INSERT INTO users VALUES (1, 'bob')"
	dump_for_apgdiff without_filter.sql --exclude-table='members*'
	apgdiff without_filter.sql with_filter.sql | sql
	expect t sql -c "SELECT username_bloom.wait_ready('users')"
	expect 't|f' sql -c "SELECT username_bloom.might_contain('bob'), username_bloom.might_contain('ada')"

	# The way back is DROP EXTENSION ... CASCADE, and the diff knows of no key.
	apgdiff with_filter.sql without_filter.sql >back.sql
	PGDATABASE=$source
	fails_with "$REFUSED" sql -f back.sql
	has_both_filters_and_the_key
}
