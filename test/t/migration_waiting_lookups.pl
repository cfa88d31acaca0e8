# A lookup that waits for a migration answers as a query that waited would, and
# one that overlaps harmless DDL keeps its statement's snapshot.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main', conf => 'max_connections = 30');
my $migrator = $node->session;

# Only a statement whose snapshot follows its lock sees the row in "done".
my $DONE = '(SELECT count(*) FROM done)';

# For each way to ask: the statement, its result, and whether it needs the default
my %FORMS = (
	'a query' =>
	  [ "SELECT EXISTS (SELECT FROM t WHERE username = 'ada'), $DONE", 't|1' ],
	'a gated query' =>
	  [ "SELECT EXISTS (SELECT FROM t WHERE username = 'ada'), $DONE", 't|1' ],
	'a literal' => [ "SELECT username_maybe_taken('t', 'ada'), $DONE", 't|1' ],
	'two literals' => [
		"SELECT username_maybe_taken_each(E'public.t', ARRAY['ada', 'eve']),
			username_bloom.might_contain(\$\$\"t\"\$\$::regclass, 'ada')", '{t,f}|t'
	],
	'a literal before a FROM clause' => [
		"SELECT username_maybe_taken('t', 'ada'), (SELECT true FROM t LIMIT 1)",
		't|t'
	],
	'a named argument' =>
	  [ "SELECT username_suggest('ada', target => 't', count => 1)", 'ada2' ],
	'an array literal' =>
	  [ "SELECT username_taken_in('ada', '{words, t}'), $DONE", 't|1' ],
	'an array of literals' => [
		"SELECT username_taken_in('ada', ARRAY['words', 't']::regclass[]), $DONE",
		't|1'
	],
	'an array of strings' => [
		"SELECT username_suggest_in('ada', ARRAY['words', 't'], 1), $DONE",
		'ada2|1'
	],
	'an array in a generic plan' => [ "SELECT * FROM ask_in('ada')", 't|1' ],
	'a computed array' => [
		"SELECT username_taken_in('ada', (SELECT '{words, t}'::regclass[]))",
		't'
	],
	'a generic plan' =>
	  [ "SELECT * FROM ask('ada', 'force_generic_plan')", 't|1' ],
	'a custom plan' =>
	  [ "SELECT * FROM ask('ada', 'force_custom_plan')", 't|1' ],
	'a computed target' => [
		"SELECT bool_and(username_maybe_taken(target, 'ada'))
		 FROM unnest('{t,t}'::regclass[]) target", 't'
	],
	'the default' => [ "SELECT username_maybe_taken('ada'), $DONE", 't|1', 1 ],
);
my %sessions = map { $_ => $node->session } keys %FORMS;

$sessions{'a query'}->query_safe('SET username_bloom.gate_queries = off');
$sessions{'a gated query'}->query_safe(
	'SET username_bloom.gate_queries = on; SET enable_seqscan = off');
$node->sql(<<~"SQL");
	CREATE TABLE done ();
	CREATE TABLE words (word text UNIQUE);
	CREATE FUNCTION ask_in(name text, OUT holder regclass, OUT seen bigint)
	SET plan_cache_mode = force_generic_plan LANGUAGE plpgsql AS \$\$ BEGIN
		SELECT username_taken_in(name, '{words, t}'), $DONE INTO holder, seen;
	END \$\$;
	CREATE FUNCTION ask(name text, mode text, OUT taken boolean, OUT seen bigint)
	LANGUAGE plpgsql AS \$\$ BEGIN
		PERFORM set_config('plan_cache_mode', mode, true);
		SELECT username_maybe_taken('t', name), $DONE INTO taken, seen;
	END \$\$
	SQL

# A table swap warns that the filter stays behind.
$migrator->query_safe('SET client_min_messages = error');

sub send_statement
{
	my ($session, $statement) = @_;

	$session->query_until(qr/sent/, "\\echo sent\n$statement;\n");
	return;
}

sub wait_for_waiters
{
	my ($count) = @_;

	$node->wait_until(
		"SELECT count(*) = $count FROM pg_stat_activity
		 WHERE wait_event_type = 'Lock' AND backend_type = 'client backend'");
	return;
}

sub create_tables
{
	my ($more) = @_;

	$node->sql(
		"DROP TABLE IF EXISTS t, t_old, t_new CASCADE; TRUNCATE done;
		 CREATE TABLE t (id int, username text UNIQUE, copy text UNIQUE);
		 CREATE TABLE t_new (LIKE t INCLUDING ALL);
		 INSERT INTO t VALUES (0, 'grace')");
	$node->attach('t', arguments => 'make_default => true');
	$node->sql($more);
	return;
}

# "ada" and "ada1" are in the table that is called t after the migration.
sub check_migration
{
	my ($name, $before, $migration, $keeps_default) = @_;
	my @forms = grep { $keeps_default || !$FORMS{$_}[2] } sort keys %FORMS;

	create_tables($before);
	$sessions{$_}->query_safe($FORMS{$_}[0]) for @forms;
	$migrator->query_safe("BEGIN; $migration; INSERT INTO done DEFAULT VALUES");
	send_statement($sessions{$_}, $FORMS{$_}[0]) for @forms;
	wait_for_waiters(scalar @forms);
	$migrator->query_safe('COMMIT');
	is($sessions{$_}->query(''), $FORMS{$_}[1], "$name: $_") for @forms;
	return;
}

my $ADA = "VALUES (1, 'ada'), (2, 'ada1')";
my $SWAP = 'ALTER TABLE t_new RENAME TO t';

check_migration(
	'tables swap names',
	"INSERT INTO t_new $ADA",
	"ALTER TABLE t RENAME TO t_old; $SWAP");
check_migration(
	'a table replaces a dropped one',
	"INSERT INTO t_new $ADA",
	"DROP TABLE t; $SWAP");
check_migration(
	'rows are copied to a new table',
	"INSERT INTO t $ADA",
	"LOCK t; INSERT INTO t_new TABLE t; DROP TABLE t; $SWAP");
check_migration(
	'names are copied to a new column', "INSERT INTO t $ADA",
	'LOCK t; UPDATE t SET copy = username; ALTER TABLE t DROP username;
	 ALTER TABLE t RENAME copy TO username', 1);

# The parent's own lock is free in these two, so only its children's make anyone wait.
delete @FORMS{ 'two literals', 'a literal before a FROM clause' };
check_migration(
	'a child is rewritten',
	"CREATE TABLE child (extra int) INHERITS (t); INSERT INTO child $ADA",
	'ALTER TABLE child ALTER extra TYPE bigint', 1);
check_migration(
	'a grandchild is rewritten',
	"CREATE TABLE child () INHERITS (t);
	 CREATE TABLE grandchild (extra int) INHERITS (child); INSERT INTO grandchild $ADA",
	'ALTER TABLE grandchild ALTER extra TYPE bigint', 1);

create_tables("INSERT INTO t $ADA");
my $session = $sessions{'a query'};
$migrator->query_safe('SELECT pg_advisory_lock(1)');
send_statement(
	$session,
	"SELECT EXISTS (SELECT FROM t WHERE username = name), username_maybe_taken(name),
		username_maybe_taken('t', name), username_maybe_taken(target, name)
	 FROM (SELECT 'ada', 't'::regclass, pg_advisory_xact_lock(1) OFFSET 0) q(name, target)"
);
wait_for_waiters(1);
$migrator->query_safe(
	"BEGIN; GRANT SELECT ON t TO PUBLIC; ALTER INDEX t_username_key RENAME TO renamed;
	 DELETE FROM t WHERE username = 'ada'; COMMIT; SELECT pg_advisory_unlock(1)");
is($session->query(''), 't|t|t|t',
	'DDL that moves no rows leaves the snapshot alone');

create_tables(
	"INSERT INTO t_new $ADA;
	 CREATE VIEW by_oid AS SELECT username_maybe_taken('t', 'ada') AS answer,
		EXISTS (SELECT FROM t WHERE username = 'ada')");
$migrator->query_safe("BEGIN; ALTER TABLE t RENAME TO t_old; $SWAP");
send_statement($session, 'TABLE by_oid');
wait_for_waiters(1);
$migrator->query_safe('COMMIT');
is($session->query(''), 'f|f',
	'a view stays with its table, in a lookup as in FROM');
$node->answers_exactly('t_old', 'the filter is in use throughout');

$_->quit for $migrator, values %sessions;
done_testing();
