# A partition that is being detached is still there for older snapshots, and
# gone for newer ones.

setup
{
    CREATE TABLE users (username text UNIQUE) PARTITION BY RANGE (username);
    CREATE TABLE early PARTITION OF users FOR VALUES FROM ('a') TO ('m');
    CREATE TABLE late PARTITION OF users FOR VALUES FROM ('m') TO (MAXVALUE);
    INSERT INTO users VALUES ('ada'), ('zoe');
    SELECT username_bloom.attach('users');

    CREATE FUNCTION gated_exists(name text) RETURNS boolean LANGUAGE sql STABLE
    SET username_bloom.gate_queries = on SET enable_seqscan = off
    AS 'SELECT EXISTS (SELECT FROM users WHERE username = name)';

    CREATE VIEW answers AS
    SELECT name, username_maybe_taken(name),
        EXISTS (SELECT FROM users WHERE username = name), gated_exists(name)
    FROM unnest(ARRAY['ada', 'zoe', 'nobody']) name;
}
setup { SELECT username_bloom.wait_ready('users'); }
teardown { DROP VIEW answers; DROP TABLE late, users; DROP FUNCTION gated_exists; }

session earlier
setup { SET username_bloom.gate_queries = off; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM users; }
step earlier_asks { SELECT * FROM answers; }
step end { COMMIT; }

session detacher
step detach { ALTER TABLE users DETACH PARTITION late CONCURRENTLY; }
step cancelled { }
step finalize { ALTER TABLE users DETACH PARTITION late FINALIZE; }

session later
setup { SET username_bloom.gate_queries = off; }
step later_asks { SELECT * FROM answers; }
step cancel
{
    SELECT pg_cancel_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND query LIKE 'ALTER TABLE users DETACH%';
}
step rebuild { SELECT username_bloom.rebuild('users'); }
step ready
{
    SELECT username_bloom.wait_ready('users'),
        username_bloom.might_contain('nobody');
}

permutation snapshot detach earlier_asks later_asks end ready later_asks

# Once cancelled, the detach stays pending and holds no lock, so a build runs.
permutation snapshot detach(cancel) cancel cancelled rebuild ready earlier_asks
    later_asks end finalize ready later_asks
