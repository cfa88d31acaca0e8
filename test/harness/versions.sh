# shellcheck shell=bash
# PostgreSQL installations other than the machine's own, kept in PG_CACHE.

# Prints the pg_config of a major version: an installed package's, or else that
# of conda-forge's build.
pg_config_of() {
	local prefix=/usr/lib/postgresql/$1

	[[ -x $prefix/bin/postgres ]] || prefix=$PG_CACHE/pg$1
	if [[ ! -x $prefix/bin/postgres ]]; then
		command -v micromamba >/dev/null ||
			die "PostgreSQL $1 not found; install postgresql-$1, or micromamba to get it from conda-forge"
		say "Installing conda-forge's PostgreSQL $1 in $prefix"
		micromamba create --yes --quiet --prefix "$prefix" \
			--override-channels --channel conda-forge "postgresql=$1" >&2
	fi
	echo "$prefix/bin/pg_config"
}
