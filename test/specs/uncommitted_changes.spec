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
    SELECT username_bloom.attach('users');
}
setup { SELECT username_bloom.wait_ready('users'); }
teardown { DROP TABLE late, users; }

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
setup { SET client_min_messages = warning; }
step rebuild { SELECT username_bloom.rebuild('users'); }
step ready { SELECT username_bloom.wait_ready('users'); }
step not_ready { SELECT username_bloom.wait_ready('users', '300 ms'); }
step ask
{
    SELECT name, username_maybe_taken(name),
        EXISTS (SELECT FROM users WHERE username = name)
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
permutation disable rebuild not_ready insert enable commit ask ready ask_filter
permutation disable_partition rebuild not_ready insert enable commit ask ready
    ask_filter
permutation disable rebuild not_ready rollback ask ready ask_filter
permutation attach_partition rebuild ready ask commit ask ready ask_filter
