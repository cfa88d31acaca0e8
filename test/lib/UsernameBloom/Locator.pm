# Tables that are partitioned by id, and checks of their filters' locators.
package UsernameBloom::Locator;

use strict;
use warnings;
use Exporter qw(import);

use Test::More;

our @EXPORT_OK = qw(create_by_id locates partitions searches sized_for);

# SQL for partitions of a table.  Number n takes the ids from 1000 * n on.
sub partitions
{
	my ($table, @numbers) = @_;

	return join '', map {
		"CREATE TABLE ${table}_$_ PARTITION OF $table
		 FOR VALUES FROM (${_}000) TO (${_}000 + 1000);"
	} @numbers;
}

# A table with the index <table>_name, and a name for every tenth id
sub create_by_id
{
	my ($node, $table, $count) = @_;

	$node->sql(
		"CREATE TABLE $table (id int, username text) PARTITION BY RANGE (id);"
		  . partitions($table, 0 .. $count - 1)
		  . "CREATE INDEX ${table}_name ON $table (username);
		 INSERT INTO $table SELECT i, 'user' || i
		 FROM generate_series(0, $count * 1000 - 1, 10) i");
	return;
}

# A condition on the filters view: the filter has a locator for this many
# partitions, or none for 0.
sub sized_for
{
	my ($partitions) = @_;

	return "size_bytes =
		(username_bloom.estimate(capacity, target_rate, $partitions)).size_bytes";
}

# One test: the filter has such a locator, and it misses no row.
sub locates
{
	my ($node, $table, $partitions, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(
		$node->status(
			$table,
			sized_for($partitions) . ', username_bloom.verify(index_name)'),
		't|0',
		$test_name);
}

# Runs a query in a session, and says how many partitions its located scan
# searched: "none", "few" for up to half, "many" or "all".  The reason follows,
# if EXPLAIN gives one.
sub searches
{
	my ($session, $query) = @_;
	my $plan = $session->query_safe("EXPLAIN (ANALYZE, TIMING OFF) $query");
	my ($all, $searched) =
	  $plan =~ /Partitions: (\d+)\s+Partitions Searched: (\d+)/
	  or return 'not located';

	return
	  join ': ',
	  $searched == 0 ? 'none'
	  : $searched == $all ? 'all'
	  : $searched <= $all / 2 ? 'few'
	  : 'many',
	  $plan =~ /Not Used: (.*)/;
}

1;
