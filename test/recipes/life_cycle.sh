# shellcheck shell=bash
# Each framework's own commands, from the first migration to a restored dump.
# GATED says whether the migration can have the extension.  The application's
# answers must be the same either way.

sql() {
	psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

# expect WANTED COMMAND...
expect() {
	local output

	output=$("${@:2}")
	[[ $output == "$1" ]] || die "${FUNCNAME[1]}: ${*:2}: expected \"$1\", got \"$output\""
}

# has_filters COUNT: as many as that with the extension, and otherwise none.
has_filters() {
	[[ $GATED == yes ]] || set -- 0
	expect "$1" sql -c "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'username_bloom%'"
}

# The framework finds bob and not ada.  With the extension, the filter of INDEX
# is asked about both and answers for ada.
finds_only_bob() {
	if [[ $GATED == yes ]]; then
		expect t sql -c "SELECT username_bloom.wait_ready('$INDEX')"
		sql -c "SELECT username_bloom.reset_counters('$INDEX')" >/dev/null
	fi
	PGOPTIONS='-c enable_seqscan=off' expect bob "${FRAMEWORK}_taken" ada bob
	[[ $GATED == no ]] || expect '2|1' sql -c "SELECT lookups, definitely_free
		FROM username_bloom.filters WHERE index_name = '$INDEX'::regclass"
}

survives_dump_and_restore() {
	local plain=${PGDATABASE}_plain

	pg_dump --format=custom --file=app.dump
	dropdb "$PGDATABASE"
	createdb "$PGDATABASE"
	pg_restore --exit-on-error --dbname="$PGDATABASE" app.dump
	finds_only_bob

	createdb "$plain"
	pg_restore --list app.dump | grep -v ' username_bloom' >app.list
	pg_restore --exit-on-error --use-list=app.list --dbname="$plain" app.dump
	PGDATABASE=$plain GATED=no has_filters 0
	PGDATABASE=$plain GATED=no finds_only_bob
}

manage() {
	/usr/bin/python3 manage.py "$@" --verbosity=0
}

django_taken() {
	manage shell --command="from django.contrib.auth.models import User
for name in '$*'.split():
    if User.objects.filter(username__iexact=name).exists(): print(name)"
}

django_life_cycle() {
	local FRAMEWORK=django INDEX=auth_user_username_upper

	manage migrate
	manage migrate accounts zero
	has_filters 0
	manage migrate
	has_filters 3
	manage loaddata fixtures/users.json
	finds_only_bob

	manage dumpdata auth.user --output=dumped.json
	manage flush --no-input
	manage loaddata dumped.json
	finds_only_bob

	# This copies the test database for each process, and drops them all.
	manage test django_suite --parallel=2 --no-input
	survives_dump_and_restore
}

rake() {
	FIXTURES_PATH=fixtures /usr/bin/rake "$@"
}

rails_taken() {
	NAMES=$* rake taken
}

rails_life_cycle() {
	local FRAMEWORK=rails INDEX=index_users_on_lower_username
	local test_database=${PGDATABASE}_test

	rm -f db/schema.rb db/structure.sql
	quietly rake db:migrate db:rollback
	has_filters 0
	quietly rake db:migrate db:fixtures:load
	has_filters 2
	finds_only_bob

	quietly rake db:test:prepare
	PGDATABASE=$test_database has_filters 0
	RAILS_ENV="test" quietly rake db:migrate:redo VERSION=20240101000000 db:fixtures:load
	PGDATABASE=$test_database finds_only_bob

	SCHEMA_FORMAT=sql quietly rake db:schema:dump db:test:prepare
	PGDATABASE=$test_database has_filters 2
	RAILS_ENV="test" quietly rake db:fixtures:load
	PGDATABASE=$test_database finds_only_bob

	survives_dump_and_restore
}

prisma_taken() {
	node prisma_taken.js "$@"
}

# psql stands in for Prisma Migrate; docs/recipes.md says why.
prisma_migrate() {
	cat prisma/migrations/*/migration.sql | sql --single-transaction --file=-
}

prisma_life_cycle() {
	local FRAMEWORK=prisma INDEX='"User_username_key"'
	local shadow=${PGDATABASE}_shadow

	createdb "$shadow"
	PGDATABASE=$shadow prisma_migrate
	PGDATABASE=$shadow has_filters 1
	dropdb "$shadow"

	prisma_migrate
	sql -c "INSERT INTO \"User\" (username) VALUES ('bob')"
	finds_only_bob
	survives_dump_and_restore
}
