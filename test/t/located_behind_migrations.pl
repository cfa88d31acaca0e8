# A query locks a partition only after it has taken its snapshot.  It still finds
# what plain SQL does, if a migration commits in between.
use strict;
use warnings;

use List::Util qw(pairs);
use Test::More;
use UsernameBloom::Locator qw(create_by_id searches);
use UsernameBloom::PausePoint;
use UsernameBloom::Replication qw(launch_primary launch_standby);

my $FIND = q{SELECT id FROM users WHERE username = 'ada'};

# Her name, and its shortest variations
my $NAMES =
  q{(SELECT 'ada' UNION ALL SELECT 'ada' || generate_series(0, 9)) names (name)};

# Each migration leaves the id of ada's row in "latest", or NULL.  So each of
# these is true unless it misses her row, or reads the tables at different times.
my $AGREES = 'IS NOT DISTINCT FROM';
my %READERS = (
	'a constant' => "SELECT ($FIND) $AGREES (TABLE latest)",
	'a table that is read first' => "SELECT (TABLE latest) $AGREES ($FIND)",
	'a join' => "SELECT expected $AGREES id
		FROM latest LEFT JOIN users ON username = 'ada'",
	'an array' => "SELECT (TABLE latest) $AGREES sum(id) FROM users
		WHERE username IN ('ada', 'nobody')",
	'two scans' => "SELECT (TABLE latest) $AGREES ($FIND)
		FROM users WHERE username = 'user10'",
	'an INSERT' => "INSERT INTO copies SELECT (TABLE latest) $AGREES ($FIND)
		RETURNING *",
	'a loop' => q{SELECT by_loop('ada')},
	'a cached plan' => q{SELECT by_cached_plan('ada')},
	'an SQL function' => q{SELECT by_sql_function('ada')});

# These have no other table, and are true if they find her.
my %FINDERS = (
	'a stable expression' =>
	  q{SELECT count(*) = 1 FROM users WHERE username = concat('a', 'da')},
	'a lookup' => q{SELECT username_maybe_taken('users', 'ada')},
	'a batch' =>
	  q{SELECT (username_maybe_taken_each('users', '{ada}'::text[]))[1]},
	'suggestions' => q{SELECT bool_and(name !~ '^ada\d?$')
		FROM username_suggest('ada', 3, 'users', separators => '') name});

# These lock every partition when they are planned.
my %WITH_ALL_LOCKS = (
	'a key from a subquery' => "SELECT (TABLE latest) $AGREES
		(SELECT id FROM users WHERE username = (SELECT 'ada'))",
	'a stable expression beside a table' => "SELECT (TABLE latest) $AGREES
		(SELECT id FROM users WHERE username = concat('a', 'da'))",
	'an inlined function beside a table' => "SELECT (TABLE latest) $AGREES
		(SELECT id FROM inlined('a', 'da') id)",
	'a key from a function that reads a table' =>
	  q{SELECT count(*) = 1 FROM users WHERE username = with_latest('alias')},
	'a key from an operator that reads a table' =>
	  q{SELECT count(*) = 1 FROM users WHERE username = @@ 'alias'::text},
	'an inlined function with two tables' =>
	  q{SELECT * FROM inlined_pair('a', 'da')},
	'a key from another table' => "SELECT (TABLE latest) $AGREES id
		FROM wanted LEFT JOIN users USING (username)");

my $primary = launch_primary(
	'primary', conf => 'max_connections = 60
		autovacuum = off
		plan_cache_mode = force_generic_plan');
create_by_id($primary, 'users', 12);
$primary->sql(
	"INSERT INTO users SELECT 7001, name FROM $NAMES;
	 INSERT INTO users VALUES (7001, 'alias7001');
	 CREATE TABLE latest (expected) AS VALUES (7001);
	 CREATE TABLE wanted (username) AS VALUES ('ada');
	 CREATE TABLE copies (agrees boolean);
	 ANALYZE users, latest, wanted;
	 CREATE FUNCTION by_cached_plan(name text) RETURNS boolean LANGUAGE plpgsql AS \$\$
	 BEGIN
		RETURN (TABLE latest) $AGREES (SELECT id FROM users WHERE username = name);
	 END \$\$;
	 CREATE FUNCTION by_loop(name text) RETURNS boolean LANGUAGE plpgsql AS \$\$
	 DECLARE
		agrees boolean;
	 BEGIN
		FOR agrees IN SELECT (TABLE latest) = id FROM users WHERE username = name LOOP
		END LOOP;
		RETURN agrees;
	 END \$\$;
	 CREATE FUNCTION inlined(text, text) RETURNS SETOF int LANGUAGE sql STABLE
	 AS 'SELECT id FROM users WHERE username = concat(\$1, \$2)';
	 CREATE FUNCTION inlined_pair(text, text) RETURNS SETOF boolean LANGUAGE sql STABLE
	 AS 'SELECT (TABLE latest) $AGREES
		(SELECT id FROM users WHERE username = concat(\$1, \$2))';
	 CREATE FUNCTION with_latest(text) RETURNS text STABLE
	 RETURN \$1 || (TABLE latest)::text;
	 CREATE OPERATOR \@\@ (FUNCTION = with_latest, RIGHTARG = text);
	 CREATE FUNCTION by_sql_function(name text) RETURNS boolean LANGUAGE sql AS \$\$
		SELECT (TABLE latest) $AGREES (SELECT id FROM users WHERE username = name)
	 \$\$");
$primary->attach('users_name', arguments => '0.000001, 20000');

my $migrator = $primary->session;
my $id = 7001;

sub truncate_partition
{
	return 'TRUNCATE users_' . int($id / 1000);
}

# SQL that gives ada a new row, this far from her last one
sub reload
{
	my ($distance) = @_;

	$id = 1000 + ($id - 1000 + $distance) % 11_000;
	return "INSERT INTO users SELECT $id, name FROM $NAMES;
		INSERT INTO users VALUES ($id, 'alias$id');
		UPDATE latest SET expected = $id";
}

sub start
{
	my ($session, $query) = @_;

	$session->query_until(qr/started\n/, "\\echo started\n$query;\n");
	return;
}

sub finish
{
	my ($session) = @_;
	return scalar $session->query_safe('');
}

sub wait_for_waiters
{
	my ($node, $count) = @_;

	$node->wait_until(
		"SELECT count(*) = $count FROM pg_locks WHERE NOT granted");
	return;
}

# Asks for a new build, after which the bits have only ada's present partition.
sub rebuild
{
	$migrator->query_safe(q{SELECT username_bloom.rebuild('users')});
	$migrator->query_safe(q{SELECT username_bloom.wait_ready('users')}) eq 't'
	  or die 'the filter is not ready';
	return;
}

my %queries = (%READERS, %FINDERS, %WITH_ALL_LOCKS);
my @names = sort keys %queries;
my %gated = map { $_ => $primary->session } @names;
my $plain = $primary->session;
$plain->query_safe('SET username_bloom.gate_queries = off');

# In the first round, this is each connection's first query.
for my $round (
	pairs
	'reloaded, on a new connection' => 1,
	'reloaded' => 1,
	'moved to another partition' => 1000)
{
	my ($what, $distance) = @$round;

	$migrator->query_safe('BEGIN; ' . truncate_partition());
	start($plain, $READERS{'a join'});
	start($gated{$_}, $queries{$_}) for @names;
	wait_for_waiters($primary, 1 + @names);
	$migrator->query_safe(reload($distance) . '; COMMIT');
	is(finish($plain), 't', "$what while it waits: plain SQL finds the row");
	is(finish($gated{$_}), 't', "$what while it waits: so does $_") for @names;

	rebuild();
	$gated{$_}->query_safe($queries{$_}) for @names;
	is(searches($gated{'a constant'}, $FIND),
		'few', "$what: few partitions are searched");
}

# Plain SQL would hold up these migrations, or else see them whole.
for my $name (grep { !$WITH_ALL_LOCKS{$_} } @names)
{
	for my $round (pairs 'reloaded' => 1, 'moved to another partition' => 1000)
	{
		my ($what, $distance) = @$round;
		my $session = $gated{$name};

		$session->query_safe($queries{$name});

		my $pause =
		  UsernameBloom::PausePoint->arm($primary, 'partitions-located');
		start($session, $queries{$name});
		$pause->wait_for_arrival;
		$migrator->query_safe(join '; ', 'BEGIN', truncate_partition(),
			reload($distance), 'COMMIT');
		rebuild();
		$pause->release;
		is(finish($session), 't',
			"$what just before the lock: $name finds the row");
	}
}

# The query does not wait for partitions that cannot have the name.
my $session = $gated{'a join'};
$session->query_safe($FIND);
$migrator->query_safe('BEGIN; LOCK users_0');
is( $session->query_safe(
		q{SELECT count(*) FROM users WHERE username = 'nobody'}),
	0,
	'a free name is answered while a partition is locked');
$migrator->query_safe('COMMIT');

# Nor for one that PostgreSQL prunes, even on a new connection.
$migrator->query_safe('BEGIN; LOCK users_0');
is( $primary->sql(
		"$FIND AND id = $id;
		 SELECT id FROM users JOIN latest ON id = expected
		 WHERE username = 'ada' AND expected = $id"),
	"$id\n$id",
	'a query that prunes by id does not wait for another partition');
$migrator->query_safe('COMMIT');

# A transaction's snapshot stays, though it sees nothing in the new file.
$_->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE latest')
  for $plain, $session;
my $old_id = $id;
$migrator->query_safe(truncate_partition() . '; ' . reload(1));
is($_->[1]->query_safe("SELECT (TABLE latest), ($FIND); COMMIT"),
	"$old_id|", "REPEATABLE READ keeps its snapshot for $_->[0]")
  for pairs
  'plain SQL' => $plain,
  'a located scan' => $session;

# The name goes for good.
rebuild();
$session->query_safe($FIND);
my $pause = UsernameBloom::PausePoint->arm($primary, 'partitions-located');
start($session, $READERS{'a join'});
$pause->wait_for_arrival;
$migrator->query_safe('BEGIN; '
	  . truncate_partition()
	  . '; UPDATE latest SET expected = NULL; COMMIT');
rebuild();
$pause->release;
is(finish($session), 't',
	'a query that misses truncated rows sees the rest of that transaction');
$_->quit for $plain, values %gated;

# Replay does not know which partition an index entry is for.
$migrator->query_safe(reload(1));
my $standby = launch_standby('standby', $primary);
$standby->wait_ready('users');
($plain, $session) = map { $standby->session } 1 .. 2;
$plain->query_safe('SET username_bloom.gate_queries = off');
is( searches($session, $FIND),
	'all: A standby keeps no locator.',
	'a standby searches every partition for a taken name');
like(searches($session, $FIND =~ s/ada/nobody/r),
	qr/^none/, 'and none for a name that its filter lacks');

$migrator->query_safe(
	'BEGIN; ' . truncate_partition() . '; SELECT pg_switch_wal()');
$standby->wait_until(
	q{SELECT count(*) > 0 FROM pg_locks WHERE mode = 'AccessExclusiveLock'});
start($_, $READERS{'a join'}) for $plain, $session;
wait_for_waiters($standby, 2);
$migrator->query_safe(reload(1000) . '; COMMIT');
is(finish($plain), 't', 'plain SQL finds a reloaded row on a standby');
is(finish($session), 't', 'and so does a located scan');

$migrator->query_safe('ALTER TABLE users_0 SET UNLOGGED');
$primary->wait_for_catchup($standby);
like(
	(   $standby->psql(
			'postgres', "SET username_bloom.gate_queries = $_; $FIND"))[2],
	qr/cannot access temporary or unlogged relations during recovery/,
	"a standby refuses an unlogged partition with the gate $_") for qw(off on);
$_->quit for $plain, $session, $migrator;

done_testing();
