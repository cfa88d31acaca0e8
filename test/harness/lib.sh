# shellcheck shell=bash
# The harness, for a Bash script to source.  It sets
#   ROOT  the checkout
#   WORK  a temporary folder; at exit its servers are stopped and it is removed

set -euo pipefail
shopt -s inherit_errexit nullglob
umask 022

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

# The caller's connection settings must not lead to a real server, nor a
# calling make's variables override those of the builds here.
unset PG{HOST,HOSTADDR,PORT,USER,DATABASE,DATA,SERVICE,OPTIONS,SSLMODE,CLUSTER,CLIENTENCODING}
unset MAKEFLAGS MAKELEVEL MFLAGS DESTDIR

say() {
	echo "$*" >&2
}

die() {
	say "error: $*"
	exit 1
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	"$@" &>"$WORK/quiet.log" || {
		cat "$WORK/quiet.log" >&2
		return 1
	}
}

source "$ROOT/test/harness/packages.sh"
source "$ROOT/test/harness/install.sh"
source "$ROOT/test/harness/cluster.sh"

# A script that sets its own EXIT trap calls this from it.
harness_cleanup() {
	trap '' INT TERM HUP
	stop_clusters
	rm -rf "$WORK"
}

# Not under TMPDIR, which may be closed to the server or too long for a socket.
WORK=$(mktemp -d /tmp/username_bloom.XXXXXX)
chmod 755 "$WORK"
trap harness_cleanup EXIT
