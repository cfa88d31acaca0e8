# shellcheck shell=bash disable=SC2034,SC2153 # variables are shared with the sections
# The benchmark's servers and tables.

# sql STATEMENT...: runs each in a transaction of its own, in one session.
sql() {
	psql -XqAt -F $'\t' -v ON_ERROR_STOP=1 "${@/#/--command=}" | sed '/^$/d'
}

# Everything fits in shared buffers, and nothing runs behind a measurement.
# The gate is off, or else the baselines would use the filter too.
start_server() {
	cluster_start "shared_buffers=$((128 + SIZE / 1800))MB" \
		"username_bloom.max_memory=$((128 * (1 + (SIZE - 1) / 10000000)))MB" \
		jit=off max_parallel_workers_per_gather=0 max_parallel_maintenance_workers=0 \
		maintenance_work_mem=1GB work_mem=64MB autovacuum=off bgwriter_lru_maxpages=0 \
		checkpoint_timeout=1d max_wal_size=16GB client_min_messages=warning \
		pg_prewarm.autoprewarm=off username_bloom.gate_queries=off "$@"
}

install_functions() {
	psql -Xq -v ON_ERROR_STOP=1 -v support="$PROGRAMS/bench_support.so" \
		-f "$BENCH/sql/setup.sql"
}

# With wal_level = minimal, loading a table writes no WAL.
readonly UNLOGGED_LOADS=(wal_level=minimal max_wal_senders=0)

# start_shared_server [SETTING...]
# Starts a server on the data folder that sections share, and --keep preserves.
# Its settings are those of a new cluster, which is otherwise left unused.
start_shared_server() {
	local new

	start_server "${UNLOGGED_LOADS[@]}" "$@"
	cluster_ctl stop
	new=$PGDATA
	PGDATA=$STORE/$(pg_major "$PG_CONFIG")-$SIZE
	[[ -d $PGDATA ]] || cp -a "$new" "$PGDATA"
	cp "$new/postgresql.conf" "$PGDATA"
	cluster_ctl start
	trap 'cluster_ctl stop' EXIT
	install_functions
}

# load TABLE COUNT [TYPE [KEY]]: unless the table exists.  The names arrive in
# key order, which spares the index build its sort.
load() {
	local table=$1 count=$2 type=${3-text} key=${4-username}

	[[ $(sql "SELECT to_regclass('$table')") ]] && return
	say "  loading $table"
	"$PROGRAMS/sorted_names" "$count" | sql BEGIN \
		"CREATE TABLE $table (id bigint NOT NULL, username $type NOT NULL)" \
		"COPY $table FROM STDIN (FREEZE)" \
		"CREATE UNIQUE INDEX ${table}_key ON $table ($key)" \
		"ANALYZE $table" COMMIT
}

# use_table TABLE COUNT [TYPE [KEY [CONDITION]]]: loads and warms it, and points
# the default filter and the contenders at it.  CONDITION matches a row to "name".
use_table() {
	TABLE=$1 POPULATION=$2
	load "${@:1:4}"
	sql "CALL bench.attach('$TABLE')" \
		"CALL bench.define_contenders('$TABLE', '${5-username = name}')"
}

# load_signups TABLE: a table that takes sign-ups has a primary key besides.
load_signups() {
	load "$1" "$SIZE"
	sql "ALTER TABLE $1 ADD PRIMARY KEY (id),
		ALTER id ADD GENERATED ALWAYS AS IDENTITY (START $SIZE)" \
		"SELECT FROM pg_prewarm('$1_key')" CHECKPOINT
}

# start_standby PORT [SERVER OPTION...]: a streaming copy of the current server
start_standby() {
	local port=$1 data=$PGHOST/standby$1

	as_server pg_basebackup --no-sync --no-manifest --checkpoint=fast \
		--write-recovery-conf --pgdata="$data"
	PGDATA=$data PGLOG=$data.log cluster_ctl start --options="-p $port ${*:2}"
}

# Ends a section: its servers and their files go, but not the shared folder.
discard_servers() {
	stop_clusters
	rm -rf "$WORK"/cluster.*
}
