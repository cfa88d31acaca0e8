# A filter on many partitions takes no more from the server than they do.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

# The lock table has room for about half of them.
my $PARTITIONS = 3000;

my $node = UsernameBloom::Node->launch(
	'main',
	conf => 'max_locks_per_transaction = 10
		autovacuum = off
		log_statement = none
		log_min_messages = debug1');
$node->sql(
	qq{CREATE TABLE users (id int, username text) PARTITION BY LIST (id);
	   CREATE TABLE rest PARTITION OF users DEFAULT;
	   CREATE INDEX users_key ON users (username);
	   SELECT username_bloom.attach('users_key');
	   CREATE PROCEDURE add_partition(id int) LANGUAGE plpgsql AS \$\$
	   BEGIN
		 EXECUTE format('CREATE TABLE users_%s PARTITION OF users FOR VALUES IN (%1\$s);
			INSERT INTO users_%1\$s VALUES (%1\$s, ''user%1\$s'')', id);
	   END \$\$;
	   SELECT format('CALL add_partition(%s)', generate_series(1, $PARTITIONS)) \\gexec}
);

my (undef, undef, $error) = $node->psql('postgres', 'SELECT FROM users');
like($error, qr/out of shared memory/, 'no transaction can lock them all');

# Asks one partition at a time, through a condition that prunes the others.
sub is_exact
{
	my ($test_name, @ids) = @_;
	my ($agrees, $ruled_out) = $node->gated_agrees(
		join ';',
		map {
			"SELECT count(*) FROM users WHERE id = $_ AND username IN ('user$_', 'free1', 'free2', 'free3')"
		} @ids);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($agrees && $ruled_out > @ids, $test_name);
}

my $offset = $node->log_end;
$node->sql(q{SELECT username_bloom.rebuild('users')});
$node->wait_ready('users');
is($node->status('users', 'state, names'),
	"ready|$PARTITIONS", 'a worker builds the filter, and the view shows it');
$node->attach('users_key', arguments => '0.001');
is_exact('it is in use', 1, $PARTITIONS);
unlike($node->log_since($offset), qr/out of shared memory/, 'with few locks');

# A worker that is going through the partitions holds up no new one.
my $pause = UsernameBloom::PausePoint->arm($node, 'partition-checked');
$node->sql(q{SELECT username_bloom.rebuild('users')});
my $worker = $pause->wait_for_arrival;
is( $node->sql(
		"SELECT count(*) FROM pg_locks WHERE pid = $worker AND locktype = 'relation'"
	),
	0,
	'between two partitions the worker holds no lock on a table');
$node->sql('SET lock_timeout = 1; CALL add_partition(5001)');
$pause->release;
$node->wait_ready('users');

sub wait_for_workers
{
	$node->wait_until(
		q{SELECT NOT EXISTS (SELECT FROM pg_stat_activity
			WHERE backend_type = 'username_bloom worker')});
	return;
}

# The most partitions that any inspection has checked, once one has finished
sub partitions_checked
{
	my ($sql) = @_;

	wait_for_workers();
	my $start = $node->log_end;
	$node->sql($sql);
	$node->wait_for_log(qr/has checked \d+ partitions/, $start);
	wait_for_workers();
	my @counts = sort { $b <=> $a }
	  $node->log_since($start) =~ /has checked (\d+) partitions/g;
	return $counts[0];
}

# This one may still meet an inspection that was asked for above.
partitions_checked('CALL add_partition(5002)');
cmp_ok(partitions_checked("CALL add_partition($_)"),
	'<=', 4, "new partition $_ is added without a look at the old ones")
  for 5003, 5004;
is_exact('those are in use', 5001 .. 5004);
cmp_ok(partitions_checked('DROP TABLE users_1'),
	'>=', $PARTITIONS, 'a dropped one has the names counted again');

# wait_ready does not wait for what its own transaction holds up.
$node->create_users('plain', 10);
$node->attach('plain');
for my $case (
	[ plain => 'TRUNCATE plain' ],
	[ plain => 'REINDEX TABLE plain' ],
	[
		plain =>
		  q{LOCK plain IN SHARE MODE; DO 'BEGIN PERFORM username_bloom.rebuild(''plain''); END'}
	],
	[ users => 'TRUNCATE users_2' ])
{
	my ($table, $statement) = @$case;

	my (undef, $output, $notice) = $node->psql(
		'postgres', "SET statement_timeout = '1 min'; BEGIN; $statement;
		SELECT username_bloom.wait_ready('$table', '1 hour'); COMMIT");
	like(
		"$output $notice",
		qr/^f .*waits for a lock that this transaction holds/,
		"wait_ready returns at once after $statement");
	$node->wait_ready($table);
}

done_testing();
