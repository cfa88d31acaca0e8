# A lookup that waits behind a rewrite already has its snapshot, to which the
# new rows are invisible.  It must still answer as a waiting SELECT does, and so
# must a gated one.

setup
{
    CREATE TABLE users (id int, username text UNIQUE);
    CREATE TABLE members (LIKE users INCLUDING ALL) PARTITION BY LIST (username);
    CREATE TABLE partition PARTITION OF members DEFAULT;
    INSERT INTO users VALUES (1, 'ada');
    INSERT INTO members VALUES (1, 'ada');
    SELECT username_bloom.attach('users'), username_bloom.attach('members');
}
setup
{
    SELECT username_bloom.wait_ready('users'), username_bloom.wait_ready('members');
}
teardown { DROP TABLE users, members; }

session migrator
setup { BEGIN; }
step retype_users { ALTER TABLE users ALTER id TYPE bigint; }
step retype_members { ALTER TABLE members ALTER id TYPE bigint; }
step reload_users { TRUNCATE users; INSERT INTO users VALUES (1, 'ada'); }
step reload_members { TRUNCATE members; INSERT INTO members VALUES (1, 'ada'); }
step reload_partition
{
    TRUNCATE partition; INSERT INTO partition VALUES (1, 'ada');
}
step commit { COMMIT; }

session single
step one_user { SELECT username_maybe_taken('users', 'ada'); }
step one_member { SELECT username_maybe_taken('members', 'ada'); }

session batch
step each_user { SELECT username_maybe_taken_each('users', ARRAY['ada', 'eve']); }
step each_member
{
    SELECT username_maybe_taken_each('members', ARRAY['ada', 'eve']);
}

session gated
setup { SET username_bloom.gate_queries = on; SET enable_seqscan = off; }
step gated_user { SELECT EXISTS (SELECT FROM users WHERE username = 'ada'); }
step gated_member { SELECT EXISTS (SELECT FROM members WHERE username = 'ada'); }

session oracle
setup { SET username_bloom.gate_queries = off; }
step user_exists { SELECT EXISTS (SELECT FROM users WHERE username = 'ada'); }
step member_exists { SELECT EXISTS (SELECT FROM members WHERE username = 'ada'); }

permutation retype_users one_user each_user gated_user user_exists commit
permutation reload_users one_user each_user gated_user user_exists commit
permutation retype_members one_member each_member gated_member member_exists commit
permutation reload_members one_member each_member gated_member member_exists commit

# A SELECT locks the partition while it is planned, also before its snapshot.
permutation reload_partition one_member each_member gated_member member_exists commit
