# shellcheck shell=bash
# pgbench's own workloads on tables with no filter, with and without the library

declare -A hosts

preload_turn() {
	local rate

	rate=$(PGHOST=${hosts[$1]} pgbench_rate "$transactions" -M prepared -b "$workload")
	sample "$workload" "$1" "$rate"
}

share_one_core
start_server shared_preload_libraries=
hosts['no library']=$PGHOST
start_server username_bloom.gate_queries=on
hosts[preloaded]=$PGHOST
sql 'CREATE EXTENSION username_bloom'
for host in "${hosts[@]}"; do
	PGHOST=$host pgbench --initialize --quiet --scale=2 2>/dev/null
done

workload=select-only transactions=6000
interleave $((3 * ROUNDS)) preload_turn 'no library' preloaded
workload=tpcb-like transactions=800
interleave $((3 * ROUNDS)) preload_turn 'no library' preloaded
