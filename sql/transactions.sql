-- A lookup sees what its snapshot sees.
\i sql/support/begin.sql

CALL fresh_users();

-- Savepoints
BEGIN;
INSERT INTO users VALUES (0, 'new1');
SAVEPOINT one;
INSERT INTO users VALUES (0, 'new2');
DELETE FROM users WHERE username IN ('new1', 'user1');
SELECT username_maybe_taken_each('{user1,new1,new2}');
ROLLBACK TO one;
SELECT username_maybe_taken_each('{user1,new1,new2}');
INSERT INTO users VALUES (0, 'new3');
RELEASE one;
COMMIT;
CALL check_settled();

-- Changes of the table that a savepoint undoes, each followed by a write
BEGIN;
SAVEPOINT one;
TRUNCATE users;
CALL check_now();
ROLLBACK TO one;
INSERT INTO users VALUES (0, 'new4');
CALL check_now();
SELECT username_bloom.detach('users');
INSERT INTO users VALUES (0, 'NEW4');
ROLLBACK TO one;
INSERT INTO users VALUES (0, 'new5');
CALL check_now();
ALTER TABLE users ALTER username TYPE text USING upper(username);
CALL check_now(names => 'SELECT numbered(''user'', 50)');
ROLLBACK TO one;
INSERT INTO users VALUES (0, 'new6');
CALL check_now();
COMMIT;
CALL check_settled();

-- A sign-up loop: one call site, whose subtransactions fail under it
DO $$
BEGIN
    FOR n IN 1..10 LOOP
        BEGIN
            INSERT INTO users VALUES (0, 'NEW' || n);
            ASSERT username_maybe_taken('NEW' || n);
            PERFORM 1 / (n % 2);
        EXCEPTION WHEN division_by_zero THEN
            NULL;
        END;
        ASSERT username_maybe_taken('NEW' || n) = (n % 2 = 1);
        IF n % 3 = 0 THEN
            COMMIT;
        END IF;
    END LOOP;
END $$;
CALL check_settled();

-- One call site, and DDL between its calls
DO $$
BEGIN
    FOR n IN 1..3 LOOP
        ASSERT username_maybe_taken('user1' || repeat('!', n - 1));
        ASSERT NOT username_maybe_taken('user1' || repeat('!', n));
        ALTER TABLE users ALTER username TYPE text USING username || '!';
    END LOOP;
END $$;

-- A cursor keeps its snapshot, across a rollback to a savepoint and past its transaction.
CALL fresh_users();
BEGIN;
DECLARE answers CURSOR WITH HOLD FOR
SELECT asked, username_maybe_taken(asked) FROM unnest('{user1,user2,new1,user3,new2}'::text[]) asked;
SAVEPOINT one;
FETCH answers;
ROLLBACK TO one;
DELETE FROM users WHERE username IN ('user2', 'user3');
INSERT INTO users VALUES (0, 'new1'), (0, 'new2');
FETCH 2 FROM answers;
COMMIT;
FETCH ALL FROM answers;
CLOSE answers;

-- REPEATABLE READ uses the filter.  SERIALIZABLE must leave a predicate lock, and so does not.
SET default_transaction_isolation = 'repeatable read';
CALL check_settled();
SET default_transaction_isolation = 'serializable';
CALL check_settled();
BEGIN;
SELECT username_maybe_taken('free1');
SELECT count(*) > 0 AS predicate_locked FROM pg_locks
WHERE mode = 'SIReadLock' AND virtualtransaction = (
    SELECT virtualtransaction FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'virtualxid');
COMMIT;
RESET default_transaction_isolation;

-- A lookup holds the lock that a SELECT would, even when the filter answers.
BEGIN READ ONLY;
SELECT username_maybe_taken('free1');
SELECT mode FROM pg_locks WHERE relation = 'users'::regclass AND pid = pg_backend_pid() AND mode <> 'SIReadLock';
COMMIT;

-- A lookup inside a write to the same table
CREATE TABLE wanted AS SELECT asked FROM probes WHERE asked ~ '^(user|new)[1-5]$';
INSERT INTO users SELECT 0, asked FROM wanted WHERE NOT username_maybe_taken(asked) RETURNING username;

\i sql/support/end.sql
