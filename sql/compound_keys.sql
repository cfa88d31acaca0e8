-- Keys of several columns, and of types other than strings, are exact too.
\i sql/support/begin.sql

-- Names that end in 0 are in realm 8, and the others in realm 7.
\set in_realms 'CASE WHEN asked LIKE ''%0'' THEN 8 ELSE 7 END, asked'
CALL check_index('realm int, username text', '(realm, username)',
                 'realm = 7 AND username = asked', '7, asked', :'in_realms');
CALL check_settled('users', 'realm = 8 AND username = asked', '8, asked');
CALL check_settled('users', $$realm = asked AND username = 'user1'$$, $$asked, 'user1'$$,
                   'SELECT generate_series(1, 300)');
CALL check_index('realm bigint, email text', '(realm, upper(email))',
                 'realm = 7 AND upper(email) = upper(asked)', '7, asked', :'in_realms');

-- Arguments come in the order in which the key first reads the columns, once each.
CALL check_index('realm int, username text', '(lower(username) DESC, realm, username)',
                 'realm = 7 AND username = asked', 'asked, 7', :'in_realms');
CALL check_index('realm int, username text', $$((username || '@' || realm::text))$$,
                 'realm = 7 AND username = asked', 'asked, 7', :'in_realms');

-- Names that end in 0 are remote, and the others have no domain.
\set in_domains 'asked, CASE WHEN asked LIKE ''%0'' THEN ''Remote'' END'
CALL check_index('username text, domain text', $$(lower(username), COALESCE(lower(domain), ''))$$,
                 'lower(username) = lower(asked) AND domain IS NULL', 'asked, NULL', :'in_domains');
CALL check_settled('users', 'lower(username) = lower(asked) AND domain IS NULL', $$asked, ''$$);
CALL check_settled('users', $$lower(username) = lower(asked) AND domain = 'Remote'$$, $$asked, 'REMOTE'$$);

-- Among several arguments, NULL means IS NULL.
CALL check_index('username text, domain text', '(username, domain)',
                 'username = asked AND domain IS NULL', 'asked, NULL', :'in_domains');
CALL check_settled('users', $$username = asked AND domain = ''$$, $$asked, ''$$);
SELECT username_maybe_taken('users', NULL, NULL) AS before;
INSERT INTO users VALUES (NULL, NULL), (NULL, 'new1');
SELECT username_maybe_taken('users', NULL, NULL) AS after;
CALL check_settled('users', 'username IS NULL AND domain = asked', 'NULL, asked');
SELECT username_maybe_taken_each('users', ARRAY['user1', NULL, 'user10'], NULL);

-- With one argument, a key that comes out NULL equals nothing.
CALL check_index('username text', $$(nullif(username, 'user1'))$$,
                 $$nullif(username, 'user1') = nullif(asked, 'user1')$$);

-- A key takes an argument for each column that it names, even one that the planner drops.
CALL check_index('username text, realm int', '((CASE WHEN true THEN username ELSE realm::text END))',
                 key => 'asked, 7', stored => 'asked, 7');
INSERT INTO users VALUES (NULL, 7);
SELECT username_maybe_taken_each('users', 'user1', ARRAY[7, 8, NULL]) AS taken,
       username_maybe_taken_each('users', 'free1', ARRAY[7, 8, NULL]) AS free,
       username_maybe_taken_each('users', ARRAY['user1', NULL, 'free1'], 7) AS with_null,
       username_maybe_taken('users', NULL, 7) AS null_alone;

-- Integers, uuids and others whose equal values have equal bytes
\set number 'substr(asked, 4 + (asked LIKE ''user%'')::int)::int + 50 * (asked LIKE ''new%'')::int'
\set numbers 'SELECT generate_series(-200, 200)'
CALL check_index('id smallint', '(id)', 'id = asked', stored => '-(' || :'number' || ')', names => :'numbers');
CALL check_index('id int', '(id)', 'id = asked', stored => '-(' || :'number' || ')', names => :'numbers');
CALL check_index('id bigint', '(id)', 'id = asked', stored => :'number', names => :'numbers');
CALL check_index('id uuid', '(id)', 'id = asked', stored => 'md5(asked)::uuid',
                 names => 'SELECT md5(asked)::uuid FROM probes');
CALL check_index('id bytea', '(id)', 'id = asked', stored => 'asked::bytea',
                 names => 'SELECT asked::bytea FROM probes');
CREATE TYPE kind AS ENUM ('person', 'robot');
CALL check_index('kind kind, active boolean, since date, username text', '(kind, active, since, username)',
                 key => $$'robot', true, '2001-02-03', asked$$, stored => $$'robot', true, '2001-02-03', asked$$);

-- Types whose equal values have different bytes
CALL check_index('id numeric', '(id)', 'id = asked', stored => '1.000 * (' || :'number' || ')',
                 names => 'SELECT generate_series(-200.0, 200.0)');
CALL check_index('id float8', '(id)', 'id = asked', stored => :'number' || ' - 1',
                 names => $$SELECT generate_series(1, 200)::float8 UNION ALL VALUES ('-0'::float8)$$);
CALL check_index('span interval', '(span)', 'span = asked', stored => '(' || :'number' || ') * interval ''1 day''',
                 names => $$SELECT generate_series(1, 300) * interval '24 hours'$$);
CALL check_index('document jsonb', '(document)', 'document = asked',
                 stored => 'jsonb_build_array(asked, 1.0)', names => 'SELECT jsonb_build_array(asked, 1) FROM probes');

-- More types, each with a stored value and another way to write it
CREATE PROCEDURE check_type(type text, stored text, asked text) LANGUAGE plpgsql AS $$
DECLARE
    names text := format('SELECT %L::%s', asked, type);
BEGIN
    EXECUTE format('CREATE TABLE typed (built %1$s CONSTRAINT built UNIQUE, fed %1$s CONSTRAINT fed UNIQUE);
                    INSERT INTO typed (built) VALUES (%2$L)', type, stored);
    PERFORM attach_quietly('built'), attach_quietly('fed');
    COMMIT;
    ASSERT username_bloom.wait_ready('built') AND username_bloom.wait_ready('fed');
    EXECUTE 'UPDATE typed SET fed = built, built = NULL';
    ASSERT (compare('fed', 'fed = asked', 'asked', names)).taken = 1;
    ROLLBACK;
    ASSERT (compare('built', 'built = asked', 'asked', names)).taken = 1;
    DROP TABLE typed;
END $$;
CALL check_type('numeric', '0.00', '-0');
CALL check_type('numeric', 'NaN', 'nan');
CALL check_type('float4', 'NaN', '-NaN');
CALL check_type('timestamptz', '2001-02-03 12:00+00', '2001-02-03 13:00+01');
CALL check_type('timetz', '12:00+01', '12:00:00.0+01');
CALL check_type('inet', '10.0.0.1', '10.0.0.1/32');
CALL check_type('cidr', '10.0.0.0/8', '10/8');
CALL check_type('macaddr', '08:00:2b:01:02:03', '08002B010203');
CALL check_type('varbit', '1010', 'xA');
CALL check_type('"char"', '\377', '\377');
CALL check_type('oid', '4294967295', '-1');

\i sql/support/end.sql
