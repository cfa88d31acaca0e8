# A row that is written without the filter's trigger is never lost, and other
# writes cost no build.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Node;

system_or_bail(qw(make -s -C test/modules install));

my $node = UsernameBloom::Node->launch('main',
	conf => "max_prepared_transactions = 1\nautovacuum = off");
$node->sql(
	q{CREATE FUNCTION insert_directly(regclass, text) RETURNS void
		AS 'insert_directly' LANGUAGE C STRICT;
	  CREATE TABLE parts (username text UNIQUE) PARTITION BY LIST (username);
	  CREATE TABLE rest PARTITION OF parts DEFAULT;
	  CREATE FUNCTION is_taken(name text) RETURNS boolean LANGUAGE plpgsql
		AS 'BEGIN RETURN username_maybe_taken(name); END'});
$node->create_users('users', 1000);
$node->add_users('parts', 1, 1000);
$node->attach($_, arguments => '0.000001') for qw(users parts);

my $session = $node->session;
$session->query_safe(
	'SET username_bloom.gate_queries = on; SET enable_seqscan = off');

# One test: the session finds the name, by a lookup and by a gated query.
sub finds
{
	my ($table, $name, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(
		$session->query_safe(
			"SELECT username_maybe_taken('$table', '$name'), count(*)
			 FROM $table WHERE username = '$name'"),
		't|1',
		$test_name);
}

sub recovers
{
	my ($table, $name, $occasion) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	finds($table, $name, "$occasion: found after the commit");
	$node->wait_ready($table);
	$node->answers_exactly($table, "$occasion: the filter is back in use");
	return;
}

sub builds
{
	$node->wait_ready($_) for qw(users parts);
	return $node->sql('SELECT sum(builds) FROM username_bloom.filters');
}

for my $tables ([qw(users users)], [qw(parts rest)])
{
	my ($table, $leaf) = @$tables;

	$session->query_safe("BEGIN; SELECT insert_directly('$leaf', 'direct')");
	finds($table, 'direct', "C code, $table: found in its transaction");
	$session->query_safe('COMMIT');
	recovers($table, 'direct', "C code, $table");
}

$session->query_safe(
	q{BEGIN;
	  SAVEPOINT a; INSERT INTO users VALUES ('undone'); ROLLBACK TO a;
	  SELECT insert_directly('users', 'hidden'); RELEASE a; COMMIT});
recovers('users', 'hidden', 'after a row that was rolled back');

$session->query_safe(
	q{BEGIN; DELETE FROM users WHERE username = 'hidden';
	  SELECT insert_directly('users', 'beside_upsert');
	  INSERT INTO users VALUES ('upserted') ON CONFLICT DO NOTHING; COMMIT});
recovers('users', 'beside_upsert', 'between a DELETE and an upsert');

$session->query_safe(
	q{BEGIN; SELECT insert_directly('users', 'prepared'); PREPARE TRANSACTION 'p'}
);
$node->wait_ready('users');
$node->sql(q{COMMIT PREPARED 'p'});
recovers('users', 'prepared', 'a prepared transaction');

is( $node->sql(
		q{SELECT is_taken(name), insert_directly('users', name), is_taken(name)
		  FROM concat('within_', 1) name}),
	'f||t',
	'a function finds the row within the same statement');

$node->sql(
	q{CREATE TABLE asked WITH (parallel_workers = 2) AS SELECT 'parallel' AS name FROM generate_series(1, 1000)}
);
$node->wait_ready('users');
like(
	$node->sql(
		q{BEGIN; SELECT insert_directly('users', 'parallel');
		  SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
		  SET parallel_leader_participation = off;
		  PREPARE ask AS SELECT count(*) FROM asked WHERE username_maybe_taken(name);
		  EXPLAIN EXECUTE ask; EXECUTE ask;
		  COMMIT}),
	qr/Gather.*\n1000$/s,
	'a parallel worker finds it');

# A transaction that holds its lock keeps the trigger as it first saw it.
for my $edit (
	[ q{pg_trigger SET tgenabled = '%s' WHERE tgrelid}, 'D', 'A' ],
	[ q{pg_class SET relhastriggers = '%s' WHERE oid}, 'f', 't' ])
{
	my ($change, $off, $on) = @$edit;
	my $switch = "UPDATE $change = 'users'::regclass";

	$node->sql(sprintf $switch, $off);
	$session->query_safe(
		"PREPARE load_$off AS INSERT INTO users VALUES (\$1);
		 BEGIN; EXECUTE load_$off('early_$off')");

	# This INSERT has begun, and writes its row once the filter is built.
	my $holder = $node->session;
	$holder->query_safe('SELECT pg_advisory_lock(1)');
	$session->query_until(
		qr/sent/, "\\echo sent
		 INSERT INTO users SELECT 'late_$off' FROM pg_advisory_xact_lock(1);\n");
	$node->wait_until('SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)');
	$node->sql(sprintf $switch, $on);
	$node->wait_ready('users');
	$holder->quit;

	finds('users', "late_$off", "a cached '$off': found in its transaction");
	$session->query_safe('COMMIT');
	recovers('users', "late_$off", "a cached '$off'");

	my $builds = builds();
	$session->query_safe("EXECUTE load_$off('next_$off')");
	finds('users', "next_$off", "a cached '$off': the next row is found");
	is(builds(), $builds, '... and fires the trigger again');
}

my $builds = builds();
$node->sql(
	q{BEGIN;
	  UPDATE users SET username = username WHERE username < 'user2';
	  DELETE FROM parts WHERE username = 'user1';
	  DO $$ BEGIN INSERT INTO users VALUES ('other'), ('user1');
		EXCEPTION WHEN unique_violation THEN NULL; END $$;
	  SAVEPOINT a; SELECT insert_directly('users', 'undone'); ROLLBACK TO a;
	  CREATE TABLE filled (LIKE parts); INSERT INTO filled VALUES ('filled');
	  ALTER TABLE parts ATTACH PARTITION filled FOR VALUES IN ('filled');
	  COMMIT});
is(builds(), $builds, 'failed, undone and attached rows cost no build');

# The first INSERT has made its row when the second takes the name.
$node->sql(
	q{CREATE FUNCTION waits(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
	  BEGIN
		IF current_setting('application_name') = 'loser' THEN
			PERFORM pg_advisory_xact_lock(1);
		END IF;
		RETURN $1;
	  END $$;
	  CREATE TABLE raced (username text);
	  CREATE INDEX ON raced (waits(username));
	  CREATE UNIQUE INDEX raced_key ON raced (username)});
$node->attach('raced_key');
my $winner = $node->session;
$winner->query_safe('SELECT pg_advisory_lock(1)');
$session->query_until(
	qr/sent/, "\\echo sent
	 SET application_name = loser; BEGIN;
	 INSERT INTO raced VALUES ('ada') ON CONFLICT (username) DO NOTHING;\n");
$node->wait_until('SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)');
$winner->query_safe(q{INSERT INTO raced VALUES ('ada')});
$winner->quit;
is( $session->query_safe(
		q{SELECT pg_stat_get_xact_tuples_deleted('raced'::regclass); COMMIT}),
	1,
	'ON CONFLICT loses a race, and deletes its row');
$node->wait_ready('raced_key');
is($node->status('raced_key', 'builds'), 1, '... which costs no build');

# TimescaleDB is recognized by its name alone.
my $extensions = $node->config_data('--sharedir') . '/extension';
SKIP:
{
	skip 'TimescaleDB is installed', 1 if -e "$extensions/timescaledb.control";
	append_to_file("$extensions/timescaledb.control", "default_version = '1'");
	append_to_file("$extensions/timescaledb--1.sql", '');
	my (undef, undef, $error) = $node->psql(
		'postgres', q{CREATE EXTENSION timescaledb;
		CREATE TABLE hypertable (username text);
		CREATE TABLE chunk (UNIQUE (username)) INHERITS (hypertable);
		SELECT username_bloom.attach('chunk')});
	like($error, qr/cannot keep a filter.*TimescaleDB/, 'a chunk is refused');
}

$session->quit;
done_testing();
