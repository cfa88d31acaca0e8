# A build cannot see what is uncommitted.  It keeps such names, waits while
# writes may be bypassing the trigger, and is not used for a partition that it
# did not see.

setup
{
    CREATE TABLE users (username text UNIQUE) PARTITION BY RANGE (username);
    CREATE TABLE early PARTITION OF users FOR VALUES FROM ('a') TO ('m');
    CREATE TABLE late (username text UNIQUE);
    INSERT INTO early VALUES ('ada');
    INSERT INTO late VALUES ('zoe');

    -- Polls until the build has ended or has met a lock, and says which.
    CREATE FUNCTION build_outcome() RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        outcome text;
    BEGIN
        WHILE NOT username_bloom.wait_ready('users', '10 ms') LOOP
            SELECT reason INTO outcome FROM username_bloom.filters
            WHERE table_name = 'users'::regclass AND reason ~ 'lock on the table';
            IF FOUND THEN
                RETURN outcome;
            END IF;
        END LOOP;
        RETURN 'ready';
    END $$;

    CREATE FUNCTION gated_exists(name text) RETURNS boolean LANGUAGE sql STABLE
    SET username_bloom.gate_queries = on SET enable_seqscan = off
    AS 'SELECT EXISTS (SELECT FROM users WHERE username = name)';

    SELECT username_bloom.attach('users');
}
setup { SELECT username_bloom.wait_ready('users'); }
teardown { DROP TABLE late, users; DROP FUNCTION build_outcome, gated_exists; }

session changer
setup { BEGIN; }
step insert { INSERT INTO users VALUES ('eve'); }
step delete { DELETE FROM users; }
step truncate { TRUNCATE users; }
step disable { ALTER TABLE users DISABLE TRIGGER ALL; }
step disable_partition { ALTER TABLE early DISABLE TRIGGER ALL; }
step enable
{
    ALTER TABLE users
        ENABLE ALWAYS TRIGGER username_bloom_default_users_username_key_58aff944;
}
step attach_partition
{
    ALTER TABLE users ATTACH PARTITION late FOR VALUES FROM ('m') TO (MAXVALUE);
}
step commit { COMMIT; }
step rollback { ROLLBACK; }

session other
setup
{
    SET client_min_messages = warning;
    SET statement_timeout = '1 min';
    SET username_bloom.gate_queries = off;
}
step rebuild { SELECT username_bloom.rebuild('users'); }
step ready { SELECT username_bloom.wait_ready('users'); }
step waits { SELECT build_outcome(); }
step ask
{
    SELECT name, username_maybe_taken(name),
        EXISTS (SELECT FROM users WHERE username = name), gated_exists(name)
    FROM unnest(ARRAY['ada', 'eve', 'zoe']) name;
}
step ask_filter
{
    SELECT name, username_bloom.might_contain(name)
    FROM unnest(ARRAY['ada', 'eve', 'zoe']) name;
}

permutation insert rebuild ready ask commit ask ask_filter
permutation delete rebuild ready rollback ask ask_filter
permutation truncate rollback ask ready ask_filter
permutation disable rebuild waits insert enable commit ask ready ask_filter
permutation disable_partition rebuild waits insert enable commit ask ready ask_filter
permutation disable rebuild waits rollback ask ready ask_filter
permutation attach_partition rebuild ready ask commit ask ready ask_filter
