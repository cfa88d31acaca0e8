# After DDL has let a name past the trigger, the very next lookup in another
# backend finds it, whatever that backend has cached.

setup
{
    CREATE TABLE users (username varchar(20), deleted boolean DEFAULT false);
    CREATE UNIQUE INDEX names ON users (username) WHERE NOT deleted;
    INSERT INTO users VALUES ('EVE', false), ('eve', true);
    SELECT username_bloom.attach('users');
}
setup { SELECT username_bloom.wait_ready('users'); }
teardown { DROP TABLE users; }

session reader
setup
{
    SET plan_cache_mode = force_generic_plan;
    PREPARE ask(text) AS
        SELECT username_maybe_taken($1) AS by_default,
            username_maybe_taken('names', $1) AS by_index,
            username_maybe_taken_each('users', ARRAY[$1]) AS by_table;
}
step begin { BEGIN; }
step warm { EXECUTE ask('eve'); SELECT username_bloom.might_contain('eve'); }
step ask { EXECUTE ask('eve'); }

# The index is named before the wait, and is a new one after it.
step ask_by_index { SELECT username_maybe_taken('names', 'eve'); }
step ask_by_default { SELECT username_maybe_taken('eve'); }

# One statement and one call site, with a new snapshot for each turn
step ask_in_loop
{
    DO $$
    DECLARE
        taken boolean;
    BEGIN
        FOR turn IN 1..2 LOOP
            taken := username_maybe_taken('eve');
            RAISE NOTICE 'taken: %', taken;
            PERFORM pg_advisory_xact_lock(1);
        END LOOP;
    END $$;
}
step end { COMMIT; }
teardown { DEALLOCATE ask; }

session migrator
step start { BEGIN; SELECT pg_advisory_xact_lock(1); }
step bypass
{
    ALTER TABLE users DISABLE TRIGGER ALL;
    INSERT INTO users VALUES ('eve');
    ALTER TABLE users ENABLE ALWAYS TRIGGER username_bloom_default_names;
}
step lower_trigger
{
    ALTER TABLE users ENABLE REPLICA TRIGGER username_bloom_default_names;
    INSERT INTO users VALUES ('eve');
}
step detach_and_attach
{
    SELECT username_bloom.detach('users');
    INSERT INTO users VALUES ('eve');
    SELECT username_bloom.attach('users');
}
step rewrite_names
{
    ALTER TABLE users ALTER username TYPE text USING lower(username);
}
step rewrite_predicate
{
    ALTER TABLE users ALTER deleted TYPE boolean USING NOT deleted;
}
step widen { ALTER TABLE users ALTER username TYPE varchar(40); }
step insert { INSERT INTO users VALUES ('eve'); }
step replace_index
{
    DROP INDEX names;
    CREATE UNIQUE INDEX names ON users (username) WHERE deleted;
}
step reindex_concurrently { REINDEX INDEX CONCURRENTLY names; }
step commit { COMMIT; }

permutation warm bypass ask
permutation warm lower_trigger ask
permutation warm detach_and_attach ask
permutation warm rewrite_names ask
permutation warm rewrite_predicate ask
permutation warm widen insert ask
permutation warm replace_index ask
permutation warm reindex_concurrently insert ask

# The reader holds its lock already, so it has no cause to read invalidations.
permutation begin warm bypass ask end
permutation begin warm lower_trigger ask end
permutation warm start ask_in_loop bypass commit

# The reader waits behind the migration, and names an index that it replaces.
permutation warm insert start widen ask_by_index commit
permutation warm insert start widen ask_by_default commit
permutation warm start replace_index ask_by_index commit
permutation warm start rewrite_names ask_by_index commit
