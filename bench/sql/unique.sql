-- A key that is unique across partitions by id.  Three tables hold the same names:
--   checked    has add_unique
--   sided      has no filter, and a side table of names that a trigger keeps
--   unchecked  has a filter and no check

CREATE TABLE bench.unique_samples OF bench.sample;

-- Row n of a table has bench.login(n), so these numbers give free names.
CREATE SEQUENCE bench.unused_number START 2000000000;

CREATE FUNCTION bench.reserve_names(count int) RETURNS bigint
RETURN setval('bench.unused_number', nextval('bench.unused_number') + count - 1) - count + 1;

CREATE FUNCTION bench.keep_side_table() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        DELETE FROM side_names WHERE username = OLD.username;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO side_names VALUES (NEW.username);
    END IF;
    RETURN NULL;
END $$;

CREATE PROCEDURE bench.add_side_table() LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE side_names AS SELECT username FROM sided;
    ALTER TABLE side_names ADD PRIMARY KEY (username);
    CREATE TRIGGER keep_side_table AFTER INSERT OR DELETE OR UPDATE OF username ON sided
    FOR EACH ROW EXECUTE FUNCTION bench.keep_side_table();
END $$;

CREATE FUNCTION bench.contender_of(tab text) RETURNS text
RETURN CASE tab WHEN 'checked' THEN 'add_unique' WHEN 'sided' THEN 'side table' ELSE 'no check' END;

-- Whether the table refuses this name in its first partition.  Stores nothing.
CREATE FUNCTION bench.refuses(tab regclass, name text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO %s VALUES (0, $1)', tab) USING name;
    RAISE transaction_rollback;
EXCEPTION
    WHEN unique_violation THEN RETURN true;
    WHEN transaction_rollback THEN RETURN false;
END $$;

-- The last name written must be taken, and both filters must hold it.
CREATE PROCEDURE bench.require_unique(filters boolean DEFAULT true) LANGUAGE plpgsql AS $$
DECLARE
    name text := bench.login((SELECT last_value FROM bench.unused_number));
BEGIN
    ASSERT bench.refuses('checked', name), 'add_unique admits a duplicate';
    ASSERT bench.refuses('sided', name), 'the side table admits a duplicate';
    ASSERT NOT bench.refuses('unchecked', name), 'the table without a check has one';
    ASSERT NOT filters OR (
            SELECT count(*) = 2 FROM username_bloom.filters
            WHERE state = 'ready' AND username_bloom.might_contain(index_name, name)),
        'a filter is not in use';
END $$;

-- Writes the same names to the three tables, and changes tables after every few.
-- "method" is copy, insert, or commit for a transaction a row.  The ids are the
-- last "spread" of the population's.  A sample is the seconds a row in a table's
-- median turn; only commit counts the commit.  Round 0 warms up.
CREATE PROCEDURE bench.race_unique(race text, method text, rounds int, count int, at_a_time int,
                                   population int, spread int)
LANGUAGE plpgsql AS $$
DECLARE
    path text := current_setting('data_directory') || '/newcomers';
    tables text[];
    seconds float8[];
    first bigint;
    start timestamptz;
    tab text;
BEGIN
    FOR round IN 0..rounds LOOP
        tables := '{}';
        seconds := '{}';
        FOR done IN 0..count / at_a_time - 1 LOOP
            first := bench.reserve_names(at_a_time);
            IF method = 'copy' THEN
                EXECUTE format('COPY (SELECT %s - 1 - n * 104729 %% %s, bench.login(n)
                                      FROM generate_series(%s::bigint, %s) n) TO %L',
                               population, spread, first, first + at_a_time - 1, path);
            END IF;
            FOR turn IN 1..3 LOOP
                tab := ('{checked,sided,unchecked}'::text[])[1 + (round + done + turn) % 3];
                start := clock_timestamp();
                IF method = 'copy' THEN
                    EXECUTE format('COPY %I FROM %L', tab, path);
                ELSE
                    FOR nth IN 0..at_a_time - 1 LOOP
                        DECLARE
                            id bigint := population - 1 - (first + nth) * 104729 % spread;
                            name text := bench.login(first + nth);
                        BEGIN
                            CASE tab
                            WHEN 'checked' THEN INSERT INTO checked VALUES (id, name);
                            WHEN 'sided' THEN INSERT INTO sided VALUES (id, name);
                            ELSE INSERT INTO unchecked VALUES (id, name);
                            END CASE;
                        END;
                        IF method = 'commit' THEN
                            COMMIT;
                        END IF;
                    END LOOP;
                END IF;
                seconds := seconds || bench.seconds_since(start) / at_a_time;
                tables := tables || tab;
                COMMIT;
            END LOOP;
        END LOOP;
        INSERT INTO bench.unique_samples
        SELECT race, bench.contender_of(t), round, percentile_cont(0.5) WITHIN GROUP (ORDER BY spent)
        FROM unnest(tables, seconds) turns (t, spent) WHERE round > 0 GROUP BY t;
    END LOOP;
END $$;

-- The bytes of WAL a name, for a statement that inserts this many
CREATE FUNCTION bench.wal_per_name(tab regclass, first bigint, count int, population int)
RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    start pg_lsn := pg_current_wal_insert_lsn();
BEGIN
    EXECUTE format('INSERT INTO %s SELECT $1 - 1, bench.login(generate_series($2, $2 + $3 - 1))', tab)
    USING population, first, count;
    RETURN (pg_current_wal_insert_lsn() - start) / count;
END $$;

CREATE FUNCTION bench.tree_bytes(tab regclass) RETURNS float8
RETURN (SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree(tab));

-- The seconds that a command takes to make a table's names unique.  Undoes it.
CREATE FUNCTION bench.time_making_unique(tab regclass, command text, population bigint)
RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
    seconds float8;
BEGIN
    EXECUTE command;
    seconds := bench.seconds_since(start);
    ASSERT bench.refuses(tab, bench.login(population - 1)), format('%s admits a duplicate', tab);
    RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
    RETURN seconds;
END $$;
