# A lookup answers for its own snapshot, however old, whatever has been built
# since.  Each answer stands beside that of EXISTS, ungated and gated.

setup
{
    CREATE TABLE users (username text UNIQUE, nickname text);
    INSERT INTO users VALUES ('ada', 'countess'), ('bob', 'builder');
    SELECT username_bloom.attach('users');

    CREATE FUNCTION gated_exists(name text) RETURNS boolean LANGUAGE sql STABLE
    SET username_bloom.gate_queries = on SET enable_seqscan = off
    AS 'SELECT EXISTS (SELECT FROM users WHERE username = name)';
    CREATE FUNCTION gated_nickname(name text) RETURNS boolean LANGUAGE sql STABLE
    SET username_bloom.gate_queries = on SET enable_seqscan = off
    AS 'SELECT EXISTS (SELECT FROM users WHERE nickname = name)';
}
setup { SELECT username_bloom.wait_ready('users'); }
teardown { DROP TABLE users; DROP FUNCTION gated_exists, gated_nickname; }

session reader
setup { SET username_bloom.gate_queries = off; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT; }
step ask
{
    SELECT name, username_maybe_taken(name),
        EXISTS (SELECT FROM users WHERE username = name), gated_exists(name),
        username_bloom.might_contain(name)
    FROM unnest(ARRAY['ada', 'eve', 'nobody']) name;
}
step ask_nickname
{
    SELECT name, username_maybe_taken('nicknames', name),
        (username_maybe_taken_each('nicknames', ARRAY[name]))[1] AS each,
        EXISTS (SELECT FROM users WHERE nickname = name), gated_nickname(name)
    FROM unnest(ARRAY['countess', 'enchantress']) name;
}
step end { COMMIT; }

session writer
step delete { DELETE FROM users WHERE username = 'ada'; }
step rename { UPDATE users SET username = 'eve' WHERE username = 'ada'; }
step vacuum { VACUUM (INDEX_CLEANUP on) users; }
step vacuum_full { VACUUM FULL users; }
step reindex { REINDEX TABLE users; }
step rebuild { SELECT username_bloom.rebuild('users'); }
step ready { SELECT username_bloom.wait_ready('users'); }

# A heap-only update leaves the old nickname out of an index made afterwards.
step hot_update
{
    UPDATE users SET nickname = 'enchantress' WHERE username = 'ada';
}
step index_nicknames
{
    CREATE UNIQUE INDEX nicknames ON users (nickname);
    SELECT indcheckxmin, username_bloom.attach('nicknames')
    FROM pg_index WHERE indexrelid = 'nicknames'::regclass;
}
step nicknames_ready
{
    SELECT username_bloom.wait_ready('nicknames'),
        username_bloom.might_contain('nicknames', 'nobody');
}

permutation snapshot delete vacuum rebuild ready ask end
permutation snapshot rename vacuum rebuild ready ask end ask
permutation snapshot delete reindex ready ask end
permutation snapshot rename vacuum_full ready ask end ask
permutation snapshot hot_update index_nicknames nicknames_ready ask_nickname end
    ask_nickname
