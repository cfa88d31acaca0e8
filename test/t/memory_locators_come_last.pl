# Locators get only the memory that no Bloom filter wants, also at a restart.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Locator qw(create_by_id locates sized_for);
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

my $POOL = 1024 * 1024;

my $node = UsernameBloom::Node->launch('main',
	conf => "username_bloom.max_memory = ${POOL}B\nautovacuum = off");
create_by_id($node, 'users', 4);
$node->create_users('teams', 100);
$node->attach('users_name');

my ($bloom, $both) = split /\|/, $node->sql(
	'SELECT a.size_bytes, b.size_bytes
	 FROM username_bloom.estimate(100000) a, username_bloom.estimate(100000, 0.01, 4) b'
);

sub wanted_and_held
{
	return $node->sql(
		q{SELECT wanted_bytes, held_bytes FROM username_bloom.server_filters
		  WHERE index_name = 'users_name'});
}

# The argument for a filter that leaves about this much beside the Bloom filter
sub leaving
{
	my ($bytes) = @_;
	return 'capacity => ' . int(($POOL - $bloom - $bytes) / $bloom * 100_000);
}

is(wanted_and_held(), "$both|$both", 'server_filters counts the locator');
is($node->pool('used_bytes'), $both, 'and so does the pool');
cmp_ok(
	$node->sql(
		q{SELECT sum(length(chunk)) FROM username_bloom.export('users') chunk}),
	'<',
	$bloom + 1000,
	'an export leaves it out');

# The reader is about to read a locator whose memory goes to another filter.
my $reader = $node->session;
my $pause = UsernameBloom::PausePoint->arm($node, 'lookup-reads-bits');
$reader->query_until(qr/started/,
	"\\echo started\nSELECT username_bloom.verify('users') AS missed \\gset\n");
$pause->wait_for_arrival;
$node->attach('teams', arguments => leaving(1000));
$pause->release;
is($reader->query_safe('\echo :missed'),
	0, 'a reader is not misled by a locator that was taken away');
$reader->quit;
is($node->status('teams', 'reason IS NULL'),
	't', "another filter's capacity comes before a locator");
is(wanted_and_held(), "$both|$bloom", 'whose filter is short of just that');
is($node->status('users', 'state, builds'),
	'ready|1', 'and stays in use without a build');
$node->answers_exactly('users', 'it is exact');

$node->sql(q{SELECT username_bloom.detach('teams')});
$node->wait_until(
	"SELECT held_bytes = $both FROM username_bloom.server_filters
	 WHERE index_name = 'users_name' AND state = 'ready'");
$node->wait_ready('users');
locates($node, 'users', 4, 'the locator comes back by itself with the memory');

$node->attach('teams', arguments => leaving(0.75 * ($both - $bloom)));
$node->wait_ready('users');
is( $node->status(
		'users',
		"size_bytes > $bloom AND size_bytes < $both, builds,
		 username_bloom.verify(index_name)"),
	't|3|0',
	'some memory gives a smaller locator');
$node->sql('ANALYZE');
$node->wait_ready($_) for qw(users teams);
is($node->status('users', 'builds'), 3, 'which is not built again and again');

$node->sql(q{SELECT username_bloom.detach('teams')});
$node->wait_for_status('users', sized_for(4));
$node->attach('teams');
$node->restart;
$node->wait_ready($_) for qw(users teams);
$node->sql(q{INSERT INTO users VALUES (3001, 'user0')});
locates($node, 'users', 4, 'a clean restart keeps the locator');
is($node->status('users', 'builds'), 0, 'without a build');

# The first filter in the file ends with its locator.
$node->stop;
my $copy = slurp_file($node->saved_copy);
vec($copy, $both - 1000, 8) ^= 1;
unlink $node->saved_copy or die "could not remove the saved copy: $!";
append_to_file($node->saved_copy, $copy);
$node->start;
$node->wait_ready($_) for qw(users teams);
is($node->status('users', 'builds'), 1, 'a damaged one is rebuilt');

$node->append_conf('postgresql.conf',
	'username_bloom.max_memory = ' . ($both + 4096) . 'B');
$node->restart;
$node->wait_ready($_) for qw(users teams);
is( $node->sql(
		'SELECT array_agg(builds), array_agg(size_bytes) FROM username_bloom.filters'
	),
	"{0,0}|{$bloom,$bloom}",
	'a smaller pool loads both Bloom filters, and no locator');
$node->answers_exactly($_, "$_ is exact") for qw(users teams);

# Removing the first filter leaves two gaps, each too small for the last one.
$node->sql(q{DROP TABLE teams; SELECT username_bloom.detach('users')});
$node->wait_until('SELECT used_bytes = 0 FROM username_bloom.pool');
$node->append_conf('postgresql.conf', "username_bloom.max_memory = ${POOL}B");
$node->restart;
$node->create_users($_, 100) for qw(early late);
$node->attach('early', arguments => 'capacity => 300000');
$node->attach('users_name');
$node->sql('DROP TABLE early');
$node->wait_until("SELECT used_bytes = $both FROM username_bloom.pool");
cmp_ok($node->pool('largest_free_bytes'),
	'<', 5 * $bloom, 'no gap has room for the next filter');
$node->attach('late', arguments => 'capacity => 500000');
$node->sql(q{INSERT INTO users VALUES (2001, 'user0')});
locates($node, 'users', 4, 'a locator moves with its filter');
is($node->status('users', 'builds'), 1, 'which takes no build');

done_testing();
