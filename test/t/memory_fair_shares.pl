# Memory goes first to the names that exist, whoever asked first.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

my $POOL = 1024 * 1024;
my $GREEDY = 'capacity => 100000000000';

my $node = UsernameBloom::Node->launch('main',
	conf => "username_bloom.max_memory = ${POOL}B");
my @other = (dbname => 'other');
$node->sql('CREATE DATABASE other; CREATE ROLE watcher IN ROLE pg_monitor');
$node->sql('CREATE EXTENSION username_bloom', @other);
$node->create_users('users', 20_000);
$node->create_users('empty', 0, @other);

# Waits until this many filters are in use, and returns what each holds.
sub shares
{
	my ($count) = @_;

	$node->wait_until(
		"SELECT count(*) = $count AND bool_and(state = 'ready')
		 FROM username_bloom.server_filters");
	return $node->sql(
		'SELECT index_name, held_bytes FROM username_bloom.server_filters
		 ORDER BY 1');
}

sub bytes_for
{
	my ($names) = @_;
	return $node->sql("SELECT size_bytes FROM username_bloom.estimate($names)");
}

$node->attach('empty', arguments => $GREEDY, @other);
is($node->pool('free_bytes'), 0, 'a capacity may take what nobody else needs');

# Its owner cannot hold on to the memory by keeping the table locked.
my $owner = $node->session(@other);
$owner->query_safe('BEGIN; LOCK empty');
$node->attach('users');
is( $node->status('users', 'size_bytes, reason IS NULL'),
	bytes_for(100_000) . '|t',
	'it is taken back for the names of another database');
$node->answers_exactly('users', 'whose filter is exact');
$owner->query_safe('COMMIT');
$owner->quit;
my $greedy_first = shares(2);

is( $node->sql(
		'SET ROLE watcher;
		 SELECT database_name, schema_name, index_name, state, wanted_bytes,
			held_bytes
		 FROM username_bloom.server_filters ORDER BY 1'),
	join("\n",
		'other|public|empty_username_key|ready|'
		  . bytes_for(100_000_000_000) . '|'
		  . $node->status('empty', 'size_bytes', @other),
		'postgres|public|users_username_key|ready|'
		  . join('|', (bytes_for(100_000)) x 2)),
	'pg_monitor sees what every filter of the server wants and holds');
for my $source (qw{server_filters server_filter_status()})
{
	my (undef, undef, $error) = $node->psql('postgres',
		"SET ROLE pg_signal_backend; SELECT FROM username_bloom.$source");

	like($error, qr/permission denied/, "other roles may not read $source");
}

$node->sql("SELECT username_bloom.detach('empty')", @other);
shares(1);
my $builds = $node->status('users', 'builds');
$node->attach('empty', arguments => $GREEDY, @other);
is(shares(2), $greedy_first, 'the other order of arrival has the same outcome');
is($node->status('users', 'builds'),
	$builds, 'and costs the first filter no build');

$node->stop('immediate');
$node->start;
is(shares(2), $greedy_first, 'so does a crash');

$node->add_users('users', 20_001, 150_000);
$node->wait_ready('users');
is( $node->status(
		'users', 'capacity > 150000, estimated_rate < 0.01, reason IS NULL'),
	't|t|t',
	'a filter grows into memory that was given for a capacity');
$node->sql('DROP DATABASE other');
$node->sql('DROP TABLE users');

# Five filters fill the pool, and the second and fourth leave two gaps.
for my $table (qw(a b c d e))
{
	$node->create_users($table, 1000);
	$node->attach($table, arguments => 'capacity => 160000');
}
$node->create_users('large', 1000);
$node->sql('DROP TABLE b, d');
shares(3);
my $large = bytes_for(330_000);
is($node->pool("largest_free_bytes < $large, free_bytes > $large"),
	't|t', 'the pool is fragmented');

my $reload =
	"SELECT reload FROM username_bloom.changes('e', '"
  . $node->sql("SELECT substr(username_bloom.export('e'), 41, 16) LIMIT 1")
  . "')";
is($node->sql($reload), 'f', 'a client follows one of the filters');

# A writer and a reader hold the address of a filter while it is moved.
my %stopped;
for my $case (
	[ 'writer-sets-bits', "INSERT INTO e VALUES ('during_the_move')" ],
	[
		'lookup-reads-bits',
		"SELECT username_maybe_taken('e'::regclass, 'user1')"
	])
{
	my ($point, $sql) = @{$case};
	my $pause = UsernameBloom::PausePoint->arm($node, $point);
	my $session = $node->session;

	$session->query_until(qr/started/, "\\echo started\n$sql;\n");
	$pause->wait_for_arrival;
	$stopped{$point} = [ $pause, $session ];
}

# They go on once that address has been zeroed for the new filter.
my $zeroed = UsernameBloom::PausePoint->arm($node, 'build-publishes');
$node->sql("SELECT username_bloom.attach('large', capacity => 330000)");
$zeroed->wait_for_arrival;
$_->[0]->release for values %stopped;
my %answers = map { $_ => $stopped{$_}[1]->query_safe('') } keys %stopped;
$_->[1]->quit for values %stopped;
$zeroed->release;
$node->wait_ready('large');
is($node->status('large', 'size_bytes, reason IS NULL'),
	"$large|t", 'a filter gets its memory from several gaps');
is($answers{'lookup-reads-bits'}, 't', 'a lookup during the move is right');
is( $node->sql(
		"SELECT username_bloom.might_contain('e'::regclass, 'during_the_move')"
	),
	't',
	'a name that is written during the move is kept');
is($node->sql($reload), 't', 'the client is told to export it again');
is($node->sql('SELECT max(builds) FROM username_bloom.filters'),
	1, 'the filters that were moved are not rebuilt');
$node->answers_exactly($_, "filter $_ is exact") for qw(a c e large);
$node->sql('DROP TABLE a, c, e, large');

# 8 kB hold 6,600 names at 1%, and 45,000 at the worst rate that is of use.
$node->append_conf('postgresql.conf', 'username_bloom.max_memory = 8kB');
$node->restart;
$node->create_users('small', 1000);
$node->create_users('big', 42_000);
$node->attach('big');
$node->attach('small');
$node->wait_for_status('big', "state = 'bypassed'");
like(
	$node->status('big', 'reason'),
	qr/there is no memory for the filter/,
	'a filter whose share is of no use gets none');
is($node->status('small', 'estimated_rate < 0.01'),
	't', 'and the smaller one keeps its rate');
$node->answers_exactly('big', 'the index answers for it', in_use => 0);

my $offset = $node->log_end;
$node->sql('DROP TABLE small');
$node->wait_for_build('big', $offset);
is($node->status('big', 'state, size_bytes'),
	'ready|8192', 'memory that comes free is taken, unasked');

done_testing();
