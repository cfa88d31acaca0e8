# Compares a query's result with the query gate on and off.
package UsernameBloom::Gate;

use strict;
use warnings;
use Exporter qw(import);

use Test::More;

our @EXPORT_OK = qw(gate_agrees $GATE_ON);

our $GATE_ON = 'SET username_bloom.gate_queries = on; SET enable_seqscan = off';

my $COUNT = 'SELECT sum(definitely_free) FROM username_bloom.filters';

# One test: a query for every name in the table "users", and for 1000 others,
# finds the same with the gate on and off.  Options:
#   column     the left side of the condition; username
#   in_use     0 to expect that the filter rules out nothing; undef for either
sub gate_agrees
{
	my ($node, $test_name, %options) = @_;
	my $column = $options{column} // 'username';
	my $in_use = exists $options{in_use} ? $options{in_use} : 1;
	my $query = "SELECT count(*) FROM users WHERE $column = ANY (ARRAY(
		SELECT username FROM users
		UNION ALL SELECT 'nobody_' || i FROM generate_series(1, 1000) i))";

	my ($before, $gated, $after, $plain) = split /\n/, $node->sql(
		"$GATE_ON; $COUNT; $query; $COUNT;
		 SET username_bloom.gate_queries = off; $query");
	my $ruled_out = ($after || 0) - ($before || 0);
	my $used_as_expected =
	  !defined $in_use || ($in_use ? $ruled_out > 500 : $ruled_out == 0);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($gated == $plain && $plain > 0 && $used_as_expected, $test_name)
	  || diag "$gated of $plain found, $ruled_out ruled out";
}

1;
