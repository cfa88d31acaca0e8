# shellcheck shell=bash
# Free names on lower(username), on citext and under the C collation

start_shared_server

use_table users_lower "$SIZE" text 'lower(username)' 'lower(username) = lower(name)'
lookup_race lower "$PER_ROW" 1 20000 100 'capitalised => true'

use_table users_citext "$SIZE" citext username 'username = name::citext'
lookup_race citext "$PER_ROW" 1 20000 100 'capitalised => true'

use_table users_c "$SIZE" 'text COLLATE "C"'
lookup_race bytewise "$PER_ROW" 1 20000 100
