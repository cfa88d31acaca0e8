-- A partition gets a copy of its parent's trigger, whose name must not clash
-- with that of its own filter, even if their indexes have one name.
\i sql/support/begin.sql

CREATE SCHEMA regress_a;
CREATE SCHEMA regress_b;
CREATE SCHEMA regress_c;
CREATE PROCEDURE fresh_hierarchy() LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS regress_a.m, regress_b.m, regress_c.m;
    CREATE TABLE regress_a.m (username text UNIQUE) PARTITION BY LIST (username);
    CREATE TABLE regress_b.m (username text UNIQUE) PARTITION BY LIST (username);
    CREATE TABLE regress_c.m (username text UNIQUE);
    INSERT INTO regress_c.m SELECT numbered('user', 50);
END $$;
CREATE PROCEDURE write_and_check(name text) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO regress_a.m VALUES (name);
    COMMIT;
    -- A gated scan of a partition uses that partition's own filter.
    CALL settle('regress_c.m');
    CALL check_settled('regress_a.m');
    CALL check_settled('regress_b.m');
    CALL check_settled('regress_c.m');
END $$;
CALL fresh_users();

-- The filters come first, and then the tree.
CALL fresh_hierarchy();
SELECT username_bloom.attach(m) FROM unnest('{regress_a.m,regress_b.m,regress_c.m}'::regclass[]) m;
ALTER TABLE regress_b.m ATTACH PARTITION regress_c.m DEFAULT;
ALTER TABLE regress_a.m ATTACH PARTITION regress_b.m DEFAULT;
CALL write_and_check('new1');

-- The tree comes first, and then the filters from the leaf up.
CALL fresh_hierarchy();
ALTER TABLE regress_b.m ATTACH PARTITION regress_c.m DEFAULT;
ALTER TABLE regress_a.m ATTACH PARTITION regress_b.m DEFAULT;
SELECT username_bloom.attach(m) FROM unnest('{regress_c.m,regress_b.m,regress_a.m}'::regclass[]) m;
CALL write_and_check('new1');

-- A partition is created under a filter, and each in turn is the default.
CALL fresh_hierarchy();
DROP TABLE regress_b.m, regress_c.m;
SELECT username_bloom.attach('regress_a.m', make_default => true);
CREATE TABLE regress_b.m PARTITION OF regress_a.m DEFAULT PARTITION BY LIST (username);
SELECT username_bloom.attach('regress_b.m');
CREATE TABLE regress_c.m PARTITION OF regress_b.m DEFAULT;
SELECT username_bloom.attach('regress_c.m');
SELECT username_bloom.attach(m, make_default => true)
FROM unnest('{users,regress_c.m,regress_b.m,regress_a.m,users}'::regclass[]) m;
CALL write_and_check('new1');

-- A partitioned table is renamed, keeps its trigger's name, and becomes a partition of its replacement.
CALL fresh_hierarchy();
DROP TABLE regress_b.m;
ALTER TABLE regress_a.m ATTACH PARTITION regress_c.m DEFAULT;
SELECT username_bloom.attach('regress_a.m'), username_bloom.attach('regress_c.m');
ALTER TABLE regress_a.m SET SCHEMA regress_b;
CREATE TABLE regress_a.m (username text UNIQUE) PARTITION BY LIST (username);
SELECT username_bloom.attach('regress_a.m');
ALTER TABLE regress_a.m ATTACH PARTITION regress_b.m DEFAULT;
CALL write_and_check('new1');

-- Somebody else's trigger on a partition has the name, and is left alone.
SELECT tgname FROM pg_trigger WHERE tgrelid = 'regress_a.m'::regclass \gset
SELECT username_bloom.detach('regress_a.m');
CREATE TRIGGER :tgname BEFORE UPDATE ON regress_c.m
FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
SELECT username_bloom.attach('regress_a.m');
SELECT tgfoid::regproc FROM pg_trigger WHERE tgname = :'tgname';
CALL write_and_check('new2');

DROP TABLE regress_a.m;
DROP SCHEMA regress_a, regress_b, regress_c;
\i sql/support/end.sql
