# A saved copy that cannot be written, read or used costs a build, and no more.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');
$node->create_users('users', 3000);
$node->attach('users');
my $file = $node->saved_copy;

sub starts_and_rebuilds
{
	my ($occasion) = @_;

	$node->start;
	$node->wait_ready('users');
	is($node->status('users', 'builds'), 1, "$occasion is rebuilt");
	$node->answers_exactly('users', "$occasion gives no wrong answer");
	return;
}

# Each changes the file's bytes in $_.  Some give the end of the log line.
my @damage = (
	[ 'an empty file' => sub { $_ = '' } ],
	[ 'a file cut in its header' => sub { $_ = substr $_, 0, 10 } ],
	[ 'a file cut in its bits' => sub { $_ = substr $_, 0, length() / 2 } ],
	[ 'a file one byte short' => sub { chop } ],
	[ 'a file of an unknown version' => sub { vec($_, 4, 8) += 1 } ],
	[
		'a file of another hash' => sub { vec($_, 40, 8) ^= 1 },
		'hashes differently'
	],
	[
		'a file with a zeroed page' =>
		  sub { substr $_, 8192, 8192, "\0" x 8192 }
	],
	[ 'a file with absurd sizes' => sub { substr $_, 56, 200, "\x7f" x 200 } ],
);
for my $case (@damage)
{
	my ($occasion, $spoil, $reason) = @{$case};
	$reason //= '';

	$node->stop;
	local $_ = slurp_file($file);
	$spoil->();
	unlink $file or die "could not remove $file: $!";
	append_to_file($file, $_);

	my $offset = $node->log_end;
	starts_and_rebuilds($occasion);
	like(
		$node->log_since($offset),
		qr/username_bloom\.filters.*$reason$/m,
		"$occasion is logged");
	ok(!-e $file, "$occasion is removed");
}

$node->stop;
my $earlier_copy = slurp_file($file);
$node->start;
$node->add_users('users', 3001, 4000);
$node->stop;
unlink $file or die "could not remove $file: $!";
append_to_file($file, $earlier_copy);
starts_and_rebuilds('the file of an earlier shutdown');

# A folder in the way makes a write fail for any user, even root.
for my $path ("$file.tmp", $file)
{
	my $offset = $node->log_end;

	mkdir $path or die "could not create $path: $!";
	$node->stop;
	like(
		$node->log_since($offset),
		qr/could not .*username_bloom\.filters/,
		'a save that fails is logged');
	command_like(
		[ 'pg_controldata', $node->data_dir ],
		qr/cluster state:\s+shut down$/m,
		'the shutdown is clean all the same');
	starts_and_rebuilds('a filter that could not be saved');
	rmdir $path or die "could not remove $path: $!";
}

# Two filters of 10 MB.  One has 3,000 index entries, and one has 700,000.
$node->create_users('sparse', 3000);
$node->sql(
	'CREATE TABLE dense AS SELECT i AS id FROM generate_series(1, 700000) i;
	 CREATE UNIQUE INDEX dense_key ON dense (id)');
$node->attach($_, arguments => 'capacity => 8000000') for qw(sparse dense_key);
my $saved_bytes =
  $node->status('users', 'size_bytes') + $node->status('dense', 'size_bytes');
$node->stop;
cmp_ok(
	-s $file, '<',
	$saved_bytes + 1000,
	'a large filter with few names is not saved');
$node->start;
$node->wait_ready($_) for qw(users sparse dense_key);
is(join(',', map { $node->status($_, 'builds') } qw(sparse dense users)),
	'1,0,0', 'it is rebuilt, while a fuller and a smaller one are loaded');
$node->answers_exactly('sparse', 'and it gives no wrong answer');
$node->sql('DROP TABLE sparse, dense');

$node->append_conf('postgresql.conf', 'username_bloom.max_memory = 64kB');
cmp_ok($node->status('users', 'size_bytes'),
	'>', 64 * 1024, 'the filter is bigger than the next pool');
$node->stop;
starts_and_rebuilds('a filter saved under a larger max_memory');

$node->append_conf('postgresql.conf', 'username_bloom.max_memory = 1MB');
$node->restart;
$node->create_users('teams', 100);
$node->attach('teams');
$node->append_conf('postgresql.conf', 'username_bloom.max_filters = 1');
$node->restart;
$node->wait_until(
	"SELECT array_agg(state ORDER BY state) = '{bypassed,ready}'
	 FROM username_bloom.filters");
$node->answers_exactly(
	$_,
	"$_ is exact under a smaller max_filters",
	in_use => undef) for qw(users teams);

done_testing();
