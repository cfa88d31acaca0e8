# Helpers for tests of what becomes of a standby's filters at its promotion.
package UsernameBloom::Promotion;

use strict;
use warnings;

use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(trigger_sql insert_sql seed is_kept is_rebuilt);

# SQL that applies an action, such as DISABLE, to the table's only trigger
sub trigger_sql
{
	my ($node, $table, $action) = @_;
	my $trigger = $node->sql(
		"SELECT quote_ident(tgname) FROM pg_trigger WHERE tgrelid = '$table'::regclass"
	);

	return "ALTER TABLE $table $action TRIGGER $trigger;";
}

# SQL that adds 50 names, too many for all to be false positives
sub insert_sql
{
	my ($table, $prefix) = @_;
	return
	  "INSERT INTO $table SELECT '$prefix' || i FROM generate_series(1, 50) i;";
}

# Waits for the filter, and returns its seed.  Every build draws a new one.
sub seed
{
	my ($node, $table) = @_;

	$node->wait_ready($table);
	return $node->sql(
		"SELECT substr(username_bloom.export('$table'), 17, 8) LIMIT 1");
}

sub compare_seed
{
	my ($operator, $node, $table, $old_seed, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 2;
	cmp_ok(seed($node, $table), $operator, $old_seed, $test_name);
	$node->sql(insert_sql($table, 'last'));
	$node->answers_exactly($table, '... and is exact');
	return;
}

# Two tests each: whether the filter has the given seed, and that it is exact
sub is_kept
{
	my (@arguments) = @_;
	return compare_seed('eq', @arguments);
}

sub is_rebuilt
{
	my (@arguments) = @_;
	return compare_seed('ne', @arguments);
}

1;
