# Rows that come in unchecked are compared with those of a partition that is
# rewritten meanwhile, whether their keys are sorted or searched for.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE users (id int, username text) PARTITION BY RANGE (id);
    CREATE TABLE users_0 PARTITION OF users FOR VALUES FROM (0) TO (100000);
    CREATE TABLE newcomers (LIKE users);
    INSERT INTO users VALUES (1, 'ada');
    INSERT INTO newcomers VALUES (100001, 'ada');
    CREATE INDEX users_name ON users (username);
    DO $$ BEGIN PERFORM username_bloom.add_unique('users_name'); END $$;
}

teardown { DROP TABLE IF EXISTS users, newcomers; }

session migration
step grow
{
    INSERT INTO users SELECT n, 'user' || n FROM generate_series(2, 5000) n;
    ANALYZE users;
}
step rewrite { BEGIN; ALTER TABLE users_0 SET UNLOGGED; }
step commit { COMMIT; }

session owner
step attach { ALTER TABLE users ATTACH PARTITION newcomers FOR VALUES FROM (100000) TO (200000); }

permutation rewrite attach commit
permutation grow rewrite attach commit
