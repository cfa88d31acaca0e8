# shellcheck shell=bash
# Installing what a Debian or Ubuntu machine lacks.  An installed server is never
# upgraded, since that restarts it, unless MAY_UPGRADE_POSTGRESQL is set.

# Root's home is closed to the user that runs the server.
if ((EUID == 0)); then
	: "${PG_CACHE:=/var/cache/username_bloom}"
else
	: "${PG_CACHE:=${XDG_CACHE_HOME:-$HOME/.cache}/username_bloom}"
fi

OLDEST_MAJOR=15
BUILD_PACKAGES=(gcc libc6-dev make libxxhash-dev)

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
	quietly as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
		apt-get -qq -o DPkg::Lock::Timeout=300 "$@" </dev/null
}

apt_update_once() {
	[[ -v APT_UPDATED ]] || apt_get update || say "warning: apt-get update failed; trying with the lists at hand"
	export APT_UPDATED=yes
}

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

# True if installing these packages would upgrade or remove an installed server.
# In apt's plan, the old version follows the name in square brackets.
would_touch_server() {
	local package plan

	[[ ! ${MAY_UPGRADE_POSTGRESQL-} ]] && command -v dpkg-query >/dev/null || return 1
	for package; do
		is_installed "$package" && continue
		apt_update_once
		plan=$(LC_ALL=C apt-get --simulate install --no-upgrade --no-install-recommends "$@" 2>&1) || true
		grep -qE '^(Inst|Remv) postgresql-([0-9]+|common) \[' <<<"$plan"
		return
	done
	return 1
}

# require_packages PACKAGE...: on other systems, they are the user's to provide.
require_packages() {
	local package missing=() status=0 lock
	local no_cluster=/etc/postgresql-common/createcluster.d/username_bloom.conf

	command -v dpkg-query >/dev/null || return 0
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	say "Missing packages: ${missing[*]}"
	as_root true || die "install them as root: apt-get install ${missing[*]}"
	if would_touch_server "${missing[@]}"; then
		die "that would upgrade and restart the installed PostgreSQL; if you want that, run: apt-get install ${missing[*]}"
	fi
	say "Installing them with apt-get; this may take a few minutes"
	# One script at a time: apt waits for only one of its several locks.
	exec {lock}</etc/apt
	flock "$lock"
	apt_update_once
	# A server package would otherwise create and start a system cluster.
	as_root mkdir -p "${no_cluster%/*}"
	as_root tee "$no_cluster" >/dev/null <<<'create_main_cluster = false'
	apt_get install -y --no-install-recommends "${missing[@]}" || status=$?
	as_root rm "$no_cluster"
	flock --unlock "$lock"
	exec {lock}<&-
	((status == 0)) || die "could not install ${missing[*]}"
}

# Prints the major version if the installation in this bindir is a package.
packaged_major() {
	[[ $1 =~ ^/usr/lib/postgresql/([0-9]+)/bin ]] && echo "${BASH_REMATCH[1]}"
}

pg_major() {
	"$1" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

require_supported() {
	(($1 >= OLDEST_MAJOR)) ||
		die "PostgreSQL $1 is too old; install $OLDEST_MAJOR or later and set PG_CONFIG to its pg_config"
}

# Unpacks a major version's newest packages into PG_CACHE, and prints its bindir.
unpacked_bindir() {
	local packages=(postgresql-{,client-,server-dev-}"$1" libpq-dev) prefix=$PG_CACHE/unpacked$1 file

	if [[ ! -d $prefix ]]; then
		say "The headers would come with an upgrade of the installed server; unpacking a copy in $prefix instead"
		mkdir -p "$WORK/packages" "$PG_CACHE"
		(cd "$WORK/packages" && quietly apt-get -qq download "${packages[@]}") ||
			die "could not download ${packages[*]}"
		for file in "$WORK"/packages/*.deb; do
			dpkg-deb --extract "$file" "$WORK/unpacked"
		done
		mv -T "$WORK/unpacked" "$prefix"
	fi
	echo "$prefix/usr/lib/postgresql/$1/bin"
}

# Sets PG_CONFIG to a complete installation: the one that it names, else the
# one on the PATH, else the distribution's.
require_postgres() {
	local bindir major packages=("${BUILD_PACKAGES[@]}")

	: "${PG_CONFIG:=pg_config}"
	if bindir=$("$PG_CONFIG" --bindir 2>/dev/null); then
		major=$(packaged_major "$bindir") || require_supported "$(pg_major "$PG_CONFIG")"
	elif [[ $PG_CONFIG != pg_config ]]; then
		die "PG_CONFIG is \"$PG_CONFIG\", which cannot be run"
	else
		command -v apt-get >/dev/null ||
			die "pg_config not found; install PostgreSQL with its headers, and xxHash"
		say "PostgreSQL is not installed"
		apt_update_once
		major=$(apt-cache depends postgresql | grep -m 1 -oP ': postgresql-\K[0-9]+') ||
			die "apt offers no PostgreSQL"
		bindir=/usr/lib/postgresql/$major/bin
	fi
	if [[ $major ]]; then
		require_supported "$major"
		if would_touch_server "postgresql-$major" "postgresql-server-dev-$major"; then
			bindir=$(unpacked_bindir "$major")
		else
			packages+=("postgresql-$major" "postgresql-server-dev-$major")
		fi
	fi
	require_packages "${packages[@]}"
	export PG_CONFIG=$bindir/pg_config
}

# As require_postgres, with the modules and programs that the TAP tests use.
require_test_packages() {
	local major packages=(perl libipc-run-perl pgbouncer)

	require_postgres
	if major=$(packaged_major "$PG_CONFIG"); then
		packages+=("postgresql-$major-repack" "postgresql-$major-plproxy")
	fi
	require_packages "${packages[@]}"
}
