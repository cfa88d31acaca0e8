# shellcheck shell=bash
# Throwaway clusters, reached through a Unix socket in a private folder.

as_server() {
	"$ROOT/test/harness/as-server" "$@"
}

# server_folder FOLDER: creates a folder that only the server's user can enter.
server_folder() {
	install -d -m 700 -o "$(as_server id -u)" "$1"
}

# cluster_start [SETTING=VALUE...]: starts a new cluster with the library
# preloaded, and points libpq's variables, PGDATA and PGLOG at it.
cluster_start() {
	local setting value

	PGHOST=$(mktemp -d "$WORK/cluster.XXX")
	server_folder "$PGHOST"
	export PGHOST PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
	export PGDATA=$PGHOST/data PGLOG=$PGHOST/server.log
	as_server initdb --no-sync --auth=trust --username="$PGUSER" \
		--encoding=UTF8 --locale=C.UTF-8 >/dev/null
	for setting in listen_addresses= "unix_socket_directories=$PGHOST" \
		shared_preload_libraries=username_bloom fsync=off "$@"; do
		value=${setting#*=}
		echo "${setting%%=*} = '${value//\'/\'\'}'"
		[[ $setting != port=* ]] || PGPORT=$value
	done >>"$PGDATA/postgresql.conf"
	cluster_ctl start
}

# cluster_ctl start|stop|restart|reload [pg_ctl's options]
cluster_ctl() {
	as_server pg_ctl --silent --log="$PGLOG" "$@" </dev/null || {
		tail -n 20 "$PGLOG" >&2
		return 1
	}
}

# Stops every server whose data lies under WORK, whoever started it.
stop_clusters() {
	local pid_file

	while read -r -d '' pid_file; do
		as_server pg_ctl stop --mode=immediate --pgdata="${pid_file%/*}" &>/dev/null || true
	done < <(find "$WORK" -name postmaster.pid -print0)
}
