# The automatic headroom is a smaller share of a larger table.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');

# Integers, because millions of them are quick to index
sub attach_numbers
{
	my ($table, $count) = @_;

	$node->sql(
		"CREATE UNLOGGED TABLE $table AS SELECT generate_series(1, $count) AS id;
		 CREATE UNIQUE INDEX ${table}_key ON $table (id)");
	$node->attach("${table}_key");
	return;
}

# One test: the capacity is this multiple of the rows, within a sample's error.
sub has_headroom
{
	my ($table, $multiple, $test_name) = @_;
	my $actual =
	  $node->status($table, "capacity::float8 / (SELECT count(*) FROM $table)");

	return ok(abs($actual / $multiple - 1) < 0.02, $test_name)
	  || diag "the capacity is $actual times the rows";
}

# Fills the table to a share of its filter's capacity, and returns the builds.
sub fill_to
{
	my ($table, $share) = @_;
	my $rows = int($share * $node->status($table, 'capacity'));

	$node->sql(
		"INSERT INTO $table
		 SELECT generate_series((SELECT max(id) + 1 FROM $table), $rows)");
	$node->wait_ready("${table}_key");
	return $node->status($table, 'builds');
}

attach_numbers('small', 200_000);
has_headroom('small', 1.5, 'a small table has room for half as many again');
is(fill_to('small', 0.79), 1, 'it is not rebuilt below 80% of its capacity');
fill_to('small', 0.805);
$node->wait_for_status('small', "builds = 2 AND state = 'ready'");
has_headroom('small', 2, 'and then gets room for twice its names');

attach_numbers('large', 2_000_000);
has_headroom('large', 1.42, 'a larger table has room for 42% more');
is(fill_to('large', 0.83), 1, 'it is not rebuilt at 83% of its capacity');
fill_to('large', 0.855);
$node->wait_for_status('large', "builds = 2 AND state = 'ready'");
has_headroom('large', 1.8, 'but soon after, with room for 80% more');
$node->answers_exactly(
	'large', 'the grown filter is exact',
	target => 'large_key',
	column => 'id',
	names => 'SELECT generate_series(1, 5000000, 500)');

done_testing();
