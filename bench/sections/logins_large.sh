# shellcheck shell=bash
# Logins on 10,000 partitions, and with 20 million names; not run by default

# shellcheck source=bench/lib/logins.sh
source "$BENCH/lib/logins.sh"

share_one_core
start_logins_server 2000000
use_partitions 10000
located_races 10000
discard_servers

start_logins_server 20000000
use_partitions 1000
located_races tenfold
