# A cached located scan, and a lookup, find what plain SQL does while partitions
# come and go, and under a snapshot that is older than an index.
use strict;
use warnings;

use List::Util qw(pairs);
use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Locator qw(create_by_id searches);
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

my $node = UsernameBloom::Node->launch(
	'main', conf => 'autovacuum = off
		enable_hashjoin = off
		enable_mergejoin = off
		plan_cache_mode = force_generic_plan');
create_by_id($node, 'users', 12);
$node->sql(
	q{CREATE TABLE middle PARTITION OF users FOR VALUES FROM (20000) TO (30000)
		PARTITION BY RANGE (id);
	  CREATE TABLE middle_0 PARTITION OF middle FOR VALUES FROM (20000) TO (21000);
	  CREATE TABLE wanted (username) AS VALUES ('ada'), ('user10'), ('nobody');
	  CREATE EXTENSION file_fdw;
	  CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
	  ANALYZE users, wanted});
$node->attach('users_name', arguments => '0.000001, 20000');

my ($plain, $gated, $migrator, $locker) = map { $node->session } 1 .. 4;
$plain->query_safe('SET username_bloom.gate_queries = off');
$_->query_safe('\pset null none') for $plain, $gated;
$_->query_safe(
	q{PREPARE by_value (text) AS SELECT max(id) FROM users WHERE username = $1;
	  PREPARE by_array (text[]) AS SELECT max(id) FROM users WHERE username = ANY ($1);
	  PREPARE by_join AS SELECT max(id) FROM wanted JOIN users USING (username)}
) for $plain, $gated;

my $FIND = q{EXECUTE by_value('ada')};

# Two tests: each way finds ada's row with this id, or none for ''.
sub finds
{
	my ($id, $test_name) = @_;
	my $queries =
	  "$FIND; EXECUTE by_array('{ada,user10,nobody}'); EXECUTE by_join;";
	my $expected = join "\n", ($id || 'none'), ($id || 10) x 2;
	my $taken = $id ? 't' : 'f';

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($plain->query_safe($queries), $expected, "$test_name: plain SQL");
	is( $gated->query_safe(
			"$queries
			 SELECT username_maybe_taken('users', 'ada'),
				username_maybe_taken_each('users', '{ada,user10}'::text[])"),
		"$expected\n$taken|{$taken,t}",
		"$test_name: located scans and lookups");
	return;
}

# The same, at once and when the filter is ready
sub finds_and_skips
{
	my ($id, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	finds($id, $test_name);
	$migrator->query_safe(q{SELECT username_bloom.wait_ready('users')});
	finds($id, "$test_name, with the filter ready");
	like(searches($gated, $FIND),
		qr/^(few|none)$/, "$test_name: partitions are skipped");
	return;
}

sub start
{
	my ($session, $query) = @_;

	$session->query_until(qr/started\n/, "\\echo started\n$query;\n");
	$node->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
	return;
}

finds_and_skips('', 'at first');
like(
	$gated->query_safe('EXPLAIN EXECUTE by_join'),
	qr/Located Partitions/,
	'the join has a located scan too');

for my $level (pairs users => 15_000, middle => 25_000)
{
	my ($parent, $id) = @$level;
	my $bounds = "FOR VALUES FROM ($id) TO ($id + 1000)";
	my $attach = "ALTER TABLE $parent ATTACH PARTITION extra $bounds";
	my $detach = "ALTER TABLE $parent DETACH PARTITION extra";

	# The readers hold their locks, so no new one tells them of the ATTACH.  The
	# locker keeps a worker from adding the partition.
	$migrator->query_safe(
		"CREATE TABLE extra (username text, id int);
		 INSERT INTO extra VALUES ('ada', $id)");
	$_->query_safe('BEGIN') for $plain, $gated;
	finds('', "before ATTACH to $parent");
	$migrator->query_safe("BEGIN; $attach");
	start($locker, 'BEGIN; LOCK extra IN SHARE MODE');
	finds('', "during ATTACH to $parent");
	$migrator->query_safe('COMMIT');
	$locker->query_safe('');

	# PostgreSQL itself may notice only when it next takes a new lock.
	$plain->query_safe('COMMIT');
	is($gated->query_safe($FIND),
		$id, "an open transaction finds the rows attached to $parent");
	finds($id, "after ATTACH to $parent");
	is( searches($gated, $FIND),
		'few: The filter does not hold a partition yet.',
		"only that partition of $parent is searched for every name");
	$_->query_safe('COMMIT') for $gated, $locker;
	finds_and_skips($id, "attached to $parent");

	$migrator->query_safe($detach);
	finds_and_skips('', "detached from $parent");
	$migrator->query_safe("UPDATE extra SET id = id + 1; $attach");
	finds_and_skips($id + 1, "attached to $parent again");

	# A snapshot from before DETACH CONCURRENTLY keeps the partition.
	$_->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ') for $plain, $gated;
	finds($id + 1, "before a concurrent DETACH from $parent");
	start($migrator, "$detach CONCURRENTLY");
	finds($id + 1, "under a snapshot older than that DETACH from $parent");
	is( $node->sql(
			"SET username_bloom.gate_queries = $_;
			 SELECT count(*), username_maybe_taken('users', 'ada')
			 FROM users WHERE username = 'ada'"),
		'0|f',
		"a newer snapshot has lost that partition of $parent, with the gate $_"
	) for qw(off on);
	$_->query_safe('COMMIT') for $plain, $gated;
	$migrator->query_safe('');
	finds_and_skips('', "detached from $parent concurrently");

	$migrator->query_safe($attach);
	finds($id + 1, "before a DROP below $parent");
	$migrator->query_safe(
		"BEGIN; DROP TABLE extra; CREATE TABLE extra PARTITION OF $parent $bounds;
		 INSERT INTO users VALUES ($id + 2, 'ada')");
	start($gated, q{SELECT id FROM users WHERE username = 'ada'});
	$migrator->query_safe('COMMIT');
	is($gated->query_safe(''),
		$id + 2, "a query that waits finds a replaced partition of $parent");
	finds_and_skips($id + 2, "replaced below $parent");
	$migrator->query_safe('DROP TABLE extra');
	finds_and_skips('', "dropped below $parent");

	# Only PostgreSQL's own plan can read a foreign table.
	my $file = $node->basedir . "/$parent.csv";
	append_to_file($file, "$id,ada\n");
	$migrator->query_safe(
		"SET client_min_messages = error;
		 CREATE FOREIGN TABLE extra (id int, username text) SERVER files
			OPTIONS (filename '$file', format 'csv');
		 $attach");
	finds($id, "a foreign partition of $parent");
	$migrator->query_safe('DROP FOREIGN TABLE extra');
	finds_and_skips('', "without the foreign partition of $parent");
}

# A new partition moves its siblings along, after the query has chosen one.
$migrator->query_safe(
	q{CREATE TABLE last PARTITION OF middle FOR VALUES FROM (29000) TO (30000);
	  INSERT INTO users VALUES (29000, 'ada');
	  CREATE TABLE extra (LIKE users)});
for my $query (
	"SELECT count(*) = 1 FROM users WHERE username = 'ada'",
	"SELECT username_maybe_taken('users', 'ada')")
{
	finds_and_skips(29_000, 'in the last partition');

	my $pause = UsernameBloom::PausePoint->arm($node, 'partitions-located');
	$gated->query_until(qr/started\n/, "\\echo started\n$query;\n");
	$pause->wait_for_arrival;
	$migrator->query_safe(
		'ALTER TABLE middle ATTACH PARTITION extra FOR VALUES FROM (25000) TO (26000)'
	);
	$pause->release;
	is($gated->query_safe(''), 't', "beside a new sibling: $query");
	$migrator->query_safe('ALTER TABLE middle DETACH PARTITION extra');
}
$migrator->query_safe('DROP TABLE extra, last');

# An UPDATE that has waited for a row checks it again, with a new scan.
$migrator->query_safe(
	q{CREATE TABLE logins (username, id) AS VALUES ('user10', 0)});
for my $way (pairs 'plain SQL' => $plain, 'a located scan' => $gated)
{
	my ($name, $session) = @$way;

	$migrator->query_safe(
		q{UPDATE logins SET username = 'user10';
		  BEGIN; UPDATE logins SET username = 'user7770'});
	start(
		$session,
		'UPDATE logins l SET id = (SELECT id FROM users WHERE username = l.username)
		 RETURNING id');
	$migrator->query_safe('COMMIT');
	is($session->query_safe(''), 7770, "$name follows a row's new version");
}

# An update is heap-only while there is no index, so a later index has only the
# new name, and that entry leads an old snapshot to the old row.
$migrator->query_safe(
	q{CREATE TABLE extra (LIKE users);
	  INSERT INTO extra VALUES (15000, 'ada')});
$_->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE wanted')
  for $plain, $gated;
$migrator->query_safe(
	q{UPDATE extra SET username = 'eve';
	  ALTER TABLE users ATTACH PARTITION extra FOR VALUES FROM (15000) TO (16000);
	  SELECT username_bloom.wait_ready('users')});
is( $node->sql(
		q{SELECT indcheckxmin FROM pg_index WHERE indrelid = 'extra'::regclass}
	),
	't',
	"a partition's index is too new for the snapshots");
finds(15_000, 'under a snapshot older than an index');
isnt(searches($gated, $FIND), 'not located', 'the scan is a located one');
is($gated->query_safe(q{EXECUTE by_value('eve')}),
	'none', 'it does not find the old row by its new name');
$_->query_safe('COMMIT') for $plain, $gated;
finds_and_skips('', 'under a newer snapshot');

$_->quit for $plain, $gated, $migrator, $locker;

done_testing();
