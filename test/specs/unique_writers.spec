# Writers of one name, in different partitions.  Each permutation comes twice,
# first on a plain table with a unique index, and must then read the same.
# test/t/unique_races.pl has many more.

teardown { DROP TABLE users; }

session owner
step by_index
{
    CREATE TABLE users (id int, username text);
    CREATE UNIQUE INDEX users_key ON users (username);
}
step by_filter
{
    DO $$ BEGIN
        CREATE TABLE users (id int, username text) PARTITION BY LIST (id);
        CREATE TABLE users_1 PARTITION OF users FOR VALUES IN (1);
        CREATE TABLE users_2 PARTITION OF users FOR VALUES IN (2);
        CREATE TABLE users_3 PARTITION OF users FOR VALUES IN (3);
        CREATE INDEX users_key ON users (username);
        PERFORM username_bloom.add_unique('users_key');
        COMMIT;
        ASSERT username_bloom.wait_ready('users_key');
    END $$;
}
step holders { SELECT id FROM users; }

session first
step first_begins { BEGIN; }
step first_inserts { INSERT INTO users VALUES (1, 'ada'); }
step first_moves { UPDATE users SET id = 3; }
step first_deletes { DELETE FROM users; }
step first_commits { COMMIT; }
step first_rolls_back { ROLLBACK; }

session second
step second_repeats_reads { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step second_is_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step second_inserts { INSERT INTO users VALUES (2, 'ada'); }
step second_commits { COMMIT; }

permutation by_index first_begins first_inserts second_inserts first_commits holders
permutation by_filter first_begins first_inserts second_inserts first_commits holders

permutation by_index first_begins first_inserts second_inserts first_rolls_back holders
permutation by_filter first_begins first_inserts second_inserts first_rolls_back holders

permutation by_index first_begins first_inserts second_repeats_reads second_inserts
    first_commits second_commits holders
permutation by_filter first_begins first_inserts second_repeats_reads second_inserts
    first_commits second_commits holders

permutation by_index first_begins first_inserts second_is_serializable second_inserts
    first_commits second_commits holders
permutation by_filter first_begins first_inserts second_is_serializable second_inserts
    first_commits second_commits holders

permutation by_index first_inserts first_begins first_deletes second_inserts
    first_commits holders
permutation by_filter first_inserts first_begins first_deletes second_inserts
    first_commits holders

# The holder's new row does not wait for the waiter's.
permutation by_index first_begins first_inserts second_inserts first_moves
    first_commits holders
permutation by_filter first_begins first_inserts second_inserts first_moves
    first_commits holders
