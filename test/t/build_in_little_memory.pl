# A build sets every key's bits, however few hashes it can collect at a time.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');
my $least = $node->sql(
	q{SELECT min_val FROM pg_settings WHERE name = 'maintenance_work_mem'});

$node->sql(
	"CREATE UNLOGGED TABLE numbers AS SELECT generate_series(1, 200000) AS id;
	 CREATE UNIQUE INDEX numbers_key ON numbers (id);
	 ALTER DATABASE postgres SET maintenance_work_mem = $least");

# The names outnumber the hashes that fit, so each 256 kB range fills during the
# scan.  Few ranges are then merged whole; with many, keys are added one by one.
for my $case ([ 600_000, 3 ], [ 20_000_000, 96 ])
{
	my ($capacity, $ranges) = @$case;

	$node->attach('numbers_key', arguments => "capacity => $capacity");
	is($node->status('numbers', 'ceil(size_bytes / 262144.0)'),
		$ranges, "the filter has $ranges ranges");
	is( $node->sql(
			q{SELECT count(*) FILTER (WHERE id <= 200000),
				count(*) FILTER (WHERE id > 200000) < 100
			  FROM generate_series(1, 210000) id
			  WHERE username_bloom.might_contain('numbers_key', id)}),
		'200000|t',
		'it holds every name, and rules out others');
}

done_testing();
