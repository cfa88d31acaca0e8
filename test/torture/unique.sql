-- A unique key across partitions, and writers that fight over a few names.
--
-- Whoever gets a name records a tenure afterwards, in the same transaction, and
-- whoever gives it up ends that.  So the tenures say exactly who held what:
--   * their own unique index finds a duplicate, however briefly it exists;
--   * a refusal needs a tenure that had not ended when the attempt began.

CREATE TABLE users (id int NOT NULL, username text, posts int DEFAULT 0, logins int DEFAULT 0)
PARTITION BY RANGE (id);
SELECT format('CREATE TABLE users_%s PARTITION OF users FOR VALUES FROM (%1$s) TO (%s)', n, n + 1)
FROM generate_series(0, 3) n \gexec
CREATE TABLE users_rest PARTITION OF users FOR VALUES FROM (4) TO (6) PARTITION BY LIST (id);
CREATE TABLE users_4 PARTITION OF users_rest FOR VALUES IN (4);
CREATE TABLE users_5 (logins int DEFAULT 0, username text, posts int DEFAULT 0, id int NOT NULL);
ALTER TABLE users_rest ATTACH PARTITION users_5 FOR VALUES IN (5);
CREATE INDEX users_name ON users (username);
CREATE INDEX ON users (posts) WHERE posts > 1;
SELECT username_bloom.attach('users_name', capacity => 50000);
SELECT username_bloom.add_unique('users_name');

CREATE TABLE tenures (
    name bigint NOT NULL,
    begun_by xid8 NOT NULL DEFAULT pg_current_xact_id(),
    ended_by xid8,
    CONSTRAINT no_duplicate_name UNIQUE NULLS NOT DISTINCT (name, ended_by)
);

-- Everybody wants the same three names, and a new one comes every 20 turns.
CREATE SEQUENCE turns;
CREATE FUNCTION contested_name() RETURNS bigint
RETURN nextval('turns') / 20 + floor(random() * 3)::int;

-- Call with a snapshot from after the refusal.
CREATE FUNCTION judge_refusal(wanted bigint, began pg_snapshot, how text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    taker xid8;
BEGIN
    SELECT begun_by INTO taker FROM tenures
    WHERE name = wanted AND (ended_by IS NULL OR NOT pg_visible_in_snapshot(ended_by, began));
    IF NOT FOUND THEN
        RAISE 'wrongful refusal: nobody held % during "%"', wanted, how;
    END IF;
    RETURN CASE WHEN pg_visible_in_snapshot(taker, began) THEN 'refused' ELSE 'outrun' END;
END $$;

CREATE PROCEDURE report_duplicate(wanted bigint, how text, place int, began pg_snapshot)
LANGUAGE plpgsql AS $$
DECLARE
    culprit text := format('transaction %s, for id %s, at %s', pg_current_xact_id(), place, clock_timestamp());
BEGIN
    ROLLBACK; -- for a new snapshot
    RAISE 'duplicate: "%" got %, which was held', how, wanted
    USING DETAIL = format('%s, began at %s; rows: %s; tenures: %s', culprit, began,
        ARRAY(SELECT (tableoid::regclass, ctid, xmin, xmax, posts, logins) FROM users WHERE username = wanted::text),
        ARRAY(SELECT (xmin, begun_by, ended_by) FROM tenures WHERE name = wanted));
END $$;

-- One transaction on one name, per attempt.  Returns how they ended.
CREATE PROCEDURE contend(attempts int, OUT outcomes text[]) LANGUAGE plpgsql AS $$
DECLARE
    ways CONSTANT text[] := array_fill('root'::text, '{7}') || array_fill('leaf'::text, '{7}')
        || '{rename,move,update,replace,delete,delete}'::text[];
    old_snapshot CONSTANT boolean := current_setting('transaction_isolation') <> 'read committed';
    wanted bigint;
    key text;
    place int;
    how text;
    began pg_snapshot;
    outcome text;
    violated text;
    row_id tid;
BEGIN
    FOR attempt IN 1..attempts LOOP
        wanted := contested_name();
        key := wanted;
        place := floor(random() * 6);
        how := ways[1 + floor(random() * 20)];
        outcome := how;
        IF how = 'leaf' THEN
            PERFORM pg_advisory_xact_lock_shared(1); -- see keep_leaf_writers_out
        END IF;
        began := pg_current_snapshot();
        BEGIN
            IF how = 'root' THEN
                INSERT INTO users VALUES (place, key);
            ELSIF how = 'leaf' THEN
                CASE place % 3
                WHEN 0 THEN INSERT INTO users_0 VALUES (0, key);
                WHEN 1 THEN INSERT INTO users_3 VALUES (3, key);
                WHEN 2 THEN INSERT INTO users_5 (id, username) VALUES (5, key);
                END CASE;
            ELSIF how = 'rename' THEN
                INSERT INTO users VALUES (1, NULL) RETURNING ctid INTO row_id;
                UPDATE users SET username = key, id = 1 + place % 2 WHERE id = 1 AND ctid = row_id;
            ELSIF how = 'move' THEN
                UPDATE users SET id = place WHERE username = key;
            ELSIF how = 'update' THEN
                -- Only some are heap-only.
                UPDATE users SET logins = logins + 1, posts = posts + place % 2 WHERE username = key;
            ELSE
                DELETE FROM users WHERE username = key;
                IF FOUND AND how = 'replace' THEN
                    INSERT INTO users VALUES (place, key);
                END IF;
            END IF;

            IF NOT FOUND THEN
                outcome := 'absent';
            ELSIF how IN ('root', 'leaf', 'rename') THEN
                INSERT INTO tenures VALUES (wanted);
            ELSIF how = 'delete' THEN
                UPDATE tenures SET ended_by = pg_current_xact_id()
                WHERE name = wanted AND ended_by IS NULL;
                ASSERT FOUND, 'a row had no tenure';
            END IF;

            -- Now and then the others queue up, and are let loose together.
            IF outcome <> 'absent' AND random() < 0.002 THEN
                PERFORM pg_sleep(0.001);
            END IF;
            IF outcome <> 'absent' AND random() < 0.1 THEN
                RAISE transaction_rollback;
            END IF;
        EXCEPTION
        WHEN unique_violation THEN
            GET STACKED DIAGNOSTICS violated = CONSTRAINT_NAME;
            IF violated = 'no_duplicate_name' THEN
                CALL report_duplicate(wanted, how, place, began);
            ELSIF how IN ('move', 'update', 'replace') THEN
                RAISE 'wrongful refusal: the holder of % could not % it', wanted, how;
            END IF;
            outcome := 'refused';
        WHEN serialization_failure THEN
            -- The row has moved, or has changed since the snapshot.
            IF how IN ('root', 'leaf', 'rename') THEN
                RAISE;
            END IF;
            outcome := 'absent';
        WHEN deadlock_detected THEN
            RAISE;
        WHEN transaction_rollback THEN
            outcome := 'undone';
        END;

        IF outcome = 'refused' THEN
            IF old_snapshot THEN
                ROLLBACK;
            END IF;
            outcome := judge_refusal(wanted, began, how);
            ROLLBACK;
        ELSIF outcome NOT IN ('absent', 'undone') AND random() < 0.1 THEN
            outcome := 'undone';
            ROLLBACK;
        ELSE
            COMMIT;
        END IF;
        outcomes := array_append(outcomes, outcome);
    END LOOP;
END $$;

-- A command that locks the root and then its partitions can deadlock with one
-- that writes straight to a partition, as that needs the root afterwards.
CREATE PROCEDURE keep_leaf_writers_out() LANGUAGE sql AS 'SELECT pg_advisory_xact_lock(1)';

-- Tries for a name by commands that get past the row trigger.  In them %1$L is the name.
CREATE FUNCTION smuggle(commands text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    wanted bigint := contested_name() + floor(random() * 3)::int;
    began pg_snapshot := pg_current_snapshot();
BEGIN
    BEGIN
        EXECUTE format(commands, wanted);
    EXCEPTION WHEN unique_violation THEN
        RETURN judge_refusal(wanted, began, commands);
    END;
    INSERT INTO tenures VALUES (wanted);
    RETURN 'smuggled';
END $$;

CREATE PROCEDURE drop_guests() LANGUAGE plpgsql AS $$
BEGIN
    IF to_regclass('guests') IS NOT NULL THEN
        CALL keep_leaf_writers_out();
        ALTER TABLE users DETACH PARTITION guests;
        UPDATE tenures SET ended_by = pg_current_xact_id()
        WHERE ended_by IS NULL AND name = ANY (ARRAY(SELECT username::bigint FROM guests));
        DROP TABLE guests;
    END IF;
END $$;

-- Keeps the table small, so that migrations stay quick.
CREATE PROCEDURE retire_old_names() LANGUAGE plpgsql AS $$
DECLARE
    retired bigint[];
BEGIN
    WITH gone AS (DELETE FROM users WHERE username::bigint < (SELECT last_value / 20 - 2000 FROM turns)
                  RETURNING username)
    SELECT array_agg(username::bigint) INTO retired FROM gone;
    UPDATE tenures SET ended_by = pg_current_xact_id() WHERE ended_by IS NULL AND name = ANY (retired);
END $$;

-- The names with more or fewer rows than tenures that have not ended
CREATE FUNCTION discrepancies() RETURNS SETOF bigint LANGUAGE sql AS $$
    SELECT name FROM (SELECT username::bigint, 1 FROM users
                      UNION ALL SELECT name, -1 FROM tenures WHERE ended_by IS NULL) counted (name, weight)
    GROUP BY name HAVING sum(weight) <> 0;
$$;
