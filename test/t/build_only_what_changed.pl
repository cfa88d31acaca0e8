# Background work grows with what changed, not with what exists.
# DATABASES=68 FILTERS=1000 runs the full size.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

my $DATABASES = $ENV{DATABASES} // 4;
my $FILTERS = $ENV{FILTERS} // 50;

my $node = UsernameBloom::Node->launch(
	'main', conf => 'username_bloom.max_filters = 3
	autovacuum = off
	log_statement = none
	log_min_messages = debug1
	max_prepared_transactions = 1
	max_locks_per_transaction = 256');
my @marker = (dbname => 'marker');
$node->sql('CREATE DATABASE marker; CREATE DATABASE plain');
$node->sql('CREATE EXTENSION username_bloom', @marker);
$node->create_users('marker', 10, @marker);
$node->sql('CREATE DATABASE waiting' . $_ . ' TEMPLATE marker')
  for 1 .. $DATABASES;
$node->add_users('marker', 11, 100, @marker);
$node->attach('marker', @marker);
$node->sql("SELECT username_bloom.attach('marker')", dbname => "waiting$_")
  for 1 .. $DATABASES;

$node->create_users('users', 100);
$node->sql(
	"CREATE TABLE parted (username text UNIQUE) PARTITION BY HASH (username);
	 SELECT format('CREATE TABLE part%s PARTITION OF parted
		FOR VALUES WITH (MODULUS 100, REMAINDER %1\$s)', i)
	 FROM generate_series(0, 99) i \\gexec
	 INSERT INTO parted TABLE users;
	 SELECT format('CREATE TABLE small%s (username text UNIQUE);
		SELECT username_bloom.attach(''small%1\$s'')', i)
	 FROM generate_series(1, $FILTERS) i \\gexec");
$node->attach($_) for qw(users parted);

# Counts the workers that an action starts, and names the filters that they
# inspect.  The launcher has heard of the action by the time that it has had
# another filter built twice; that work is left out.
sub work_after
{
	my ($action) = @_;
	my $start = $node->log_end;

	$action->();
	for (1 .. 2)
	{
		my $offset = $node->log_end;

		$node->sql("SELECT username_bloom.rebuild('marker')", @marker);
		$node->wait_for_build('marker', $offset, @marker);
		$node->wait_until(
			"SELECT count(*) = 0 FROM pg_stat_activity
			 WHERE backend_type = 'username_bloom worker'");
	}

	my $log = $node->log_since($start);
	my $workers = () =
	  $log =~ /starting background worker process "username_bloom worker"/g;
	my %inspected =
	  map { $_ => 1 }
	  $log =~
	  /inspects the filter of trigger "username_bloom_(?:default_)?([^_]+)/g;

	delete $inspected{marker};
	return ($workers - 2, join ' ', sort keys %inspected);
}

sub work_after_sql
{
	my @arguments = @_;
	return work_after(sub { $node->sql(@arguments) });
}

# Runs SQL while the launcher reads no invalidation messages.
sub unheard_sql
{
	my @arguments = @_;
	my $pause = UsernameBloom::PausePoint->arm($node, 'launcher-wakes');

	$pause->wait_for_arrival;
	$node->sql(@arguments);
	$pause->release;
	return;
}

# Returns false if workers keep starting without a cause.
sub wait_until_quiet
{
	for (1 .. 20)
	{
		return 1 if (work_after(sub { }))[0] == 0;
	}
	return 0;
}

$node->wait_until(
	"SELECT count(*) = $DATABASES + $FILTERS FROM username_bloom.server_filters
	 WHERE state = 'bypassed'");
ok(wait_until_quiet(), 'filters that wait for a slot start no workers');

my $tables =
  "SELECT format('CREATE %s TABLE t%s (a text PRIMARY KEY)', :'kind', i)
	FROM generate_series(1, 100) i \\gexec
	SELECT 'DROP TABLE t' || i FROM generate_series(1, 100) i \\gexec\n";
is_deeply(
	[ work_after_sql("\\set kind ''\n$tables", dbname => 'plain') ],
	[ 0, '' ],
	'DDL in a database without the extension starts no worker');

# One transaction that sends more messages than the invalidation queue holds
my $flood = "\\set kind ''\nBEGIN;\n" . $tables x 2;
is_deeply(
	[ work_after(sub { unheard_sql("$flood COMMIT", dbname => 'plain') }) ],
	[ 0, '' ],
	'nor does DDL that overflows the invalidation queue');
is( (work_after(sub { unheard_sql("$flood REINDEX TABLE users; COMMIT") }))[1],
	'users',
	'a change that is lost in such an overflow is still noticed');

is_deeply(
	[ work_after_sql("\\set kind TEMP\n$tables") ],
	[ 0, '' ],
	'temporary tables beside a partitioned filter start no worker');

is_deeply(
	[ work_after_sql("SELECT username_bloom.rebuild('users')") ],
	[ 1, 'users' ],
	"one rebuild starts one worker, while $DATABASES databases wait for a slot"
);

$node->add_users('users', 101, 200);
is((work_after_sql('ANALYZE users'))[1],
	'users', "ANALYZE has its own filter inspected, and not $FILTERS others");
is((work_after_sql('ANALYZE part7'))[1],
	'parted', 'that of a partition is noticed too');

# A lookup checks only the partitions that it reads, so it sees nothing amiss.
$node->sql(
	"CREATE FOREIGN DATA WRAPPER nothing;
	 CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
	 CREATE TABLE mixed (username text) PARTITION BY RANGE (username);
	 CREATE TABLE mixed_local PARTITION OF mixed FOR VALUES FROM ('a') TO ('x');
	 CREATE INDEX mixed_username ON mixed (username)");
$node->add_users('mixed', 1, 300);
$node->sql('DROP TABLE parted');
$node->attach('mixed_username');
my $add_foreign = "CREATE FOREIGN TABLE mixed_foreign PARTITION OF mixed
	FOR VALUES FROM ('x') TO ('y') SERVER nowhere";
for my $case (
	[ 'is foreign', $add_foreign, 'DROP FOREIGN TABLE mixed_foreign' ],
	[
		'has its trigger disabled',
		'ALTER TABLE mixed_local DISABLE TRIGGER ALL',
		"SELECT username_bloom.attach('mixed_username')"
	])
{
	my ($fault, $cause, $repair) = @{$case};
	my $offset = $node->log_end;

	$node->sql($cause);
	$node->wait_for_log(qr/bypasses the filter of index "mixed_/, $offset);
	wait_until_quiet();
	is_deeply(
		[
			work_after_sql(
				"SELECT username_maybe_taken('mixed_username'::regclass, 'user1')"
			)
		],
		[ 0, '' ],
		"lookups start no worker while a partition $fault");

	$node->sql($repair);
	$node->wait_for_log(qr/uses the filter of index "mixed_/, $offset);
	$node->answers_exactly(
		'mixed',
		'the filter comes back, unasked',
		target => 'mixed_username');
}

# A prepared transaction marks no filter, and here its messages are lost too.
my $offset = $node->log_end;
$node->sql($add_foreign);
$node->wait_for_log(qr/bypasses the filter of index "mixed_/, $offset);
$node->sql("$flood DROP FOREIGN TABLE mixed_foreign; PREPARE TRANSACTION 'p'");
wait_until_quiet();
unheard_sql("COMMIT PREPARED 'p'");
ok( $node->poll_query_until(
		'postgres',
		"SELECT state = 'ready' FROM username_bloom.filters
		 WHERE table_name = 'mixed'::regclass"),
	'reading the view makes up for a repair that went unnoticed');

done_testing();
