# A lookup or a located scan that waits for a lock after its snapshot finds the
# name that the holder has inserted, as plain SQL does.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE users (id int, username text) PARTITION BY RANGE (id);
    CREATE TABLE users_0 PARTITION OF users FOR VALUES FROM (0) TO (10);
    CREATE TABLE users_1 PARTITION OF users FOR VALUES FROM (10) TO (20);
    CREATE INDEX users_name ON users (username);
    CREATE TABLE retired (username text UNIQUE);
    INSERT INTO users VALUES (1, 'ada');
    CREATE FUNCTION computed(name text) RETURNS regclass STABLE LANGUAGE plpgsql
    AS $$ BEGIN RETURN name; END $$;
    DO $$ BEGIN PERFORM username_bloom.attach('users_name'), username_bloom.attach('retired'); END $$;
}
setup { SELECT username_bloom.wait_ready('users_name') AND username_bloom.wait_ready('retired') AS ready; }

teardown { DROP TABLE users, retired; DROP FUNCTION computed; }

session holder
step lock_table { BEGIN; LOCK retired; INSERT INTO retired VALUES ('wren'); }
step lock_partition { BEGIN; LOCK users_1; INSERT INTO users_1 VALUES (11, 'wren'); }
step reindex { BEGIN; REINDEX TABLE users_1; INSERT INTO users_1 VALUES (11, 'wren'); }
step move { BEGIN; LOCK users; DELETE FROM users; INSERT INTO retired VALUES ('ada'); }
step commit { COMMIT; }

session reader
setup { SET username_bloom.gate_queries = on; }
step warm { SELECT username_maybe_taken('users', 'ada'); }
step computed { SELECT username_maybe_taken(computed('retired'), 'wren'); }
step batch { SELECT username_maybe_taken_each(computed('retired'), ARRAY['wren', 'free']); }
step in_partition { SELECT username_maybe_taken('users', 'wren'); }
step query { SELECT id FROM users WHERE username = 'wren'; }
step in_either
{
    SELECT username_maybe_taken(computed('retired'), 'ada') OR username_maybe_taken(computed('users'), 'ada') AS taken;
}

session plain
setup { SET username_bloom.gate_queries = off; }
step plain { SELECT id FROM users WHERE username = 'wren'; }

permutation lock_table computed commit
permutation lock_table batch commit
permutation warm lock_partition in_partition commit
permutation warm lock_partition query commit
permutation lock_partition plain commit
permutation move in_either commit
permutation warm reindex in_partition commit
permutation reindex plain commit
