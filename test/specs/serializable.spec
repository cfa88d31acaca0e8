# Under SERIALIZABLE a lookup counts as a read, even of a name that the filter
# rules out.  So the loser of a race gets 40001, which applications retry.

setup
{
    CREATE TABLE users (username text UNIQUE);
    SELECT username_bloom.attach('users');
}
setup
{
    SELECT username_bloom.wait_ready('users'),
        username_bloom.might_contain('ada');
}
teardown { DROP TABLE users; }

session one
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_asks_ada { SELECT username_maybe_taken('ada'); }
step one_asks_each { SELECT username_maybe_taken_each(ARRAY['ada']); }
step one_takes_ada { INSERT INTO users VALUES ('ada'); }
step one_takes_bob { INSERT INTO users VALUES ('bob'); }
step one_commits { COMMIT; }

session two
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_asks_ada { SELECT username_maybe_taken('ada'); }
step two_asks_bob { SELECT username_maybe_taken('users', 'bob'); }
step two_takes_ada { INSERT INTO users VALUES ('ada'); }
step two_commits { COMMIT; }

# Write skew: each takes the name that the other found free.
permutation one_asks_ada two_asks_bob one_takes_bob two_takes_ada one_commits
    two_commits
permutation one_asks_each two_asks_bob one_takes_bob two_takes_ada one_commits
    two_commits

# A race for one name
permutation one_asks_ada two_asks_ada one_takes_ada two_takes_ada one_commits
    two_commits

# With only one read there is a serial order, and both commit.
permutation one_asks_ada one_takes_bob two_takes_ada one_commits two_commits
