# shellcheck shell=bash
# Private copies of a PostgreSQL installation.
#
# PostgreSQL finds its folders relative to its executables.  So a copy of the
# bindir, beside links to everything else, is an installation that `make
# install` can write to without touching the original.

# conda-forge's builds name a compiler, a warning and a header that only their
# build machine has.
adapt_pgxs() {
	local pg_config=$1 compiler

	read -r compiler _ < <("$pg_config" --cc)
	command -v "$compiler" >/dev/null || compiler=gcc
	sed -i -E -e "s|^CC = \S+|CC = $compiler|" -e 's/ -Wmissing-variable-declarations//' \
		"$(dirname "$("$pg_config" --pgxs)")/../Makefile.global"
	echo '#include <locale.h>' >"$("$pg_config" --includedir-server)/xlocale.h"
}

# conda-forge's executables cannot find their folders that way.  conda writes
# the paths into them, in fields padded with NULs, and so does this.
rewrite_conda_paths() {
	local environment=$1 prefix=$2

	# shellcheck disable=SC2016 # Perl's variables
	grep -lZF "$environment/share" "$prefix"/bin/{pg*,postgres,initdb} |
		OLD=$environment NEW=$prefix xargs -0 perl -0777 -pi -e \
			'$room = length $ENV{NEW}; s{(\Q$ENV{OLD}\E/[\w/]+\0)\0{$room}}{$ENV{NEW}$1}g'
}

# copy_installation PG_CONFIG FOLDER: makes FOLDER/bin/pg_config and the rest.
copy_installation() {
	local original=$1 prefix=$2 bindir folder option

	bindir=$("$original" --bindir)
	mkdir -p "$prefix$bindir"
	cp -a "$bindir/." "$prefix$bindir"
	ln -sT "$prefix$bindir" "$prefix/bin"
	[[ ! -d $bindir/../conda-meta ]] || rewrite_conda_paths "${bindir%/bin}" "$prefix"
	for option in --pkglibdir --sharedir --includedir --includedir-server; do
		folder=$("$original" "$option")
		[[ $("$prefix/bin/pg_config" "$option") == "$prefix$folder" ]] ||
			die "the installation of $original cannot be relocated"
		if [[ ! -e $prefix$folder ]]; then
			mkdir -p "$prefix$folder"
			cp -rs "$folder/." "$prefix$folder"
		fi
	done
	find "$prefix" -mindepth 2 -type l \
		\( -name 'username_bloom*' -o -path '*/bitcode/username_bloom/*' \) -delete
	adapt_pgxs "$prefix/bin/pg_config"
}

# copy_sources FOLDER: the checkout without build products or npm's packages.
# tar is given only files, as it fails if another script changes a folder.
copy_sources() {
	mkdir -p "$1"
	(cd "$ROOT" && find . \( -name .git -o -name node_modules -o -name tmp_check -o -name dist \) -prune \
		-o ! -type d ! -name '*.o' ! -name '*.so' ! -name '*.bc' -print0) |
		tar -C "$ROOT" -c --null --files-from=- | tar -C "$1" -x --no-same-owner
	chmod -R a+rX "$1"
}

# compile_extension PG_CONFIG FOLDER
compile_extension() {
	say "Building username_bloom for $("$1" --version)"
	copy_sources "$2"
	make -s -C "$2" -j "$(nproc)" PG_CONFIG="$1" >&2
}

# build_extension PG_CONFIG FOLDER: builds in FOLDER, and installs.
#
# A script that runs several others on unchanging sources may name a folder in
# SHARED_BUILDS.  Each kind of build is then compiled once, and copied from there.
build_extension() {
	local kind shared

	if [[ ${SHARED_BUILDS-} ]]; then
		kind=$({ "$1" --version --configure && echo "${TEST_BUILD-},${WERROR-}"; } | cksum)
		shared=$SHARED_BUILDS/${kind%% *}
		mkdir -p "$SHARED_BUILDS"
		{
			flock 9
			[[ -e $shared.done ]] || compile_extension "$1" "$shared"
			touch "$shared.done"
		} 9>"$shared.lock"
		cp -aT "$shared" "$2"
	else
		compile_extension "$1" "$2"
	fi
	make -s -C "$2" PG_CONFIG="$1" install >&2
}

share_builds() {
	export SHARED_BUILDS=${SHARED_BUILDS:-$WORK/builds}
}

# Makes this installation the one that later commands use.
use_installation() {
	export PG_CONFIG=$1/bin/pg_config PATH=$1/bin:$PATH
}

# Installs the extension in a copy of PG_CONFIG's installation, and uses that.
# The scripts of older releases go with it, for tests to create their databases.
install_private() {
	require_postgres
	copy_installation "$PG_CONFIG" "$WORK/pg"
	use_installation "$WORK/pg"
	build_extension "$PG_CONFIG" "$WORK/source"
	cp "$ROOT"/test/fixtures/*/username_bloom--*.sql "$("$PG_CONFIG" --sharedir)/extension"
}
