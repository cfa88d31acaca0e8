# A filter grows with its table.  GROWTH_NAMES=5000000 runs the full size.
use strict;
use warnings;

use List::Util qw(max);
use POSIX qw(ceil);
use Test::More;
use UsernameBloom::Node;

my $NAMES = $ENV{GROWTH_NAMES} // 400_000;
my $NAMES_PER_STEP = 10_000;
my $RATE = 0.01;

my $node = UsernameBloom::Node->launch('main', conf => 'log_statement = none');
$node->create_users('users', 0);
$node->attach('users');
my $first_capacity = $node->status('users', 'capacity');

# The writer never waits for a build.  While there is no filter, the rate is 1.
my $writer = $node->session;
my ($worst_rate, $missed) = (0, 0);
for my $step (0 .. $NAMES / $NAMES_PER_STEP - 1)
{
	my $names = "(SELECT 'user' || $step * $NAMES_PER_STEP + i
		FROM generate_series(1, $NAMES_PER_STEP) i) names(n)";

	$writer->query_safe("INSERT INTO users SELECT n FROM $names");
	$missed += $writer->query_safe(
		"SELECT count(*) FROM $names WHERE NOT username_bloom.might_contain(n)"
	);
	$worst_rate = max $worst_rate, $writer->query_safe(
		"SELECT avg(username_bloom.might_contain('nobody_' || i)::int)
		 FROM generate_series(1, 20000) i");
}
$writer->quit;
$node->wait_ready('users');

my ($builds, $capacity) = split /\|/,
  $node->status('users', 'builds, capacity');
note "$NAMES names: $builds builds, capacity $capacity, worst rate $worst_rate";
cmp_ok($worst_rate, '<', 2 * $RATE,
	'under steady inserts the rate stays below twice the target');
is($missed, 0, 'no new name is ever called free');
cmp_ok($capacity, '>=', $NAMES, 'the filter has grown to hold the names');
cmp_ok(
	$builds, '<=',
	2 + ceil(log($NAMES / $first_capacity) / log 1.5),
	'the number of builds is logarithmic');
is($node->sql("SELECT username_bloom.verify('users')"),
	0, 'no name was lost in a swap');

$node->sql('CREATE TABLE imported (username text COLLATE "C" UNIQUE)');
$node->attach('imported');
$node->sql("COPY imported FROM PROGRAM 'seq $NAMES'");
$node->wait_for_status('imported', "capacity >= $NAMES");
cmp_ok($node->measured_rate('imported'),
	'<', 2 * $RATE, 'the rate recovers by itself after one huge COPY');
is($node->sql("SELECT username_bloom.verify('imported')"),
	0, 'and the filter holds all of the COPY');

$node->create_users('planned', 0);
$node->attach('planned', arguments => 'capacity => 5000');
$node->add_users('planned', 1, 5000);
$node->wait_ready('planned');
is($node->status('planned', 'capacity, builds'),
	'5000|1', 'a given capacity is used as it is, right up to full');
$node->add_users('planned', 5001, 100_000);
$node->wait_for_status('planned', 'capacity >= 100000');
cmp_ok($node->measured_rate('planned'),
	'<', 2 * $RATE, 'and gives way once the names outnumber it');
$node->answers_exactly('planned', 'the outgrown filter answers exactly');

for my $rows (0 .. 2)
{
	$node->create_users("tiny$rows", $rows);
	$node->attach("tiny$rows", arguments => 'capacity => ' . max(1, $rows));
	cmp_ok($node->measured_rate("tiny$rows"),
		'<=', $RATE, "a filter on $rows rows meets its rate");
}

# Growth must not depend on anything that only a build leaves in memory.
$node->create_users('restarted', 4000);
$node->attach('restarted', arguments => 'capacity => 5000');
$node->restart;
$node->wait_ready('restarted');
my $offset = $node->log_end;
$node->add_users('restarted', 4001, 8000);
$node->wait_for_build('restarted', $offset);
cmp_ok($node->status('restarted', 'capacity'),
	'>=', 8000, 'a filter from the saved copy grows too');

done_testing();
