# Two transactions take one name in different tables.  The manual's advisory
# lock lets only one of them have it, and so does SERIALIZABLE.

setup
{
    CREATE TABLE users (username text UNIQUE);
    CREATE TABLE orgs (slug text);
    CREATE UNIQUE INDEX ON orgs (lower(slug));
    SELECT username_bloom.attach('users'), username_bloom.attach('orgs');
}
setup
{
    SELECT username_bloom.wait_ready('users') AS users_ready,
        username_bloom.wait_ready('orgs') AS orgs_ready;
}
teardown { DROP TABLE users, orgs; }

session org
step org_begins { BEGIN ISOLATION LEVEL READ COMMITTED; }
step org_is_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step org_locks { SELECT pg_advisory_xact_lock(hashtextextended(lower('ADA'), 0)); }
step org_inserts
{
    INSERT INTO orgs SELECT 'ADA' WHERE username_taken_in('ADA', ARRAY['users', 'orgs']) IS NULL;
}
step org_commits { COMMIT; }
step org_rolls_back { ROLLBACK; }
step holders { SELECT tableoid::regclass, * FROM users UNION ALL SELECT tableoid, * FROM orgs; }

session person
step user_begins { BEGIN ISOLATION LEVEL READ COMMITTED; }
step user_is_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step user_locks { SELECT pg_advisory_xact_lock(hashtextextended(lower('Ada'), 0)); }
step user_inserts
{
    INSERT INTO users SELECT 'Ada' WHERE username_taken_in('Ada', ARRAY['users', 'orgs']) IS NULL;
}
step user_commits { COMMIT; }

# Without a lock both get the name.
permutation org_begins user_begins org_inserts user_inserts org_commits
    user_commits holders

permutation org_begins user_begins org_locks user_locks org_inserts org_commits
    user_inserts user_commits holders
permutation org_begins user_begins org_locks user_locks org_inserts
    org_rolls_back user_inserts user_commits holders

permutation org_is_serializable user_is_serializable org_inserts user_inserts
    org_commits user_commits holders
