# A lookup pins an index page before it reads it.  If the page is split or
# deleted meanwhile, the lookup still finds every name.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

my $node = UsernameBloom::Node->launch('main', conf => 'autovacuum = off');
my $session = $node->session;

my %LOOKUPS = (
	single => q{SELECT ARRAY[username_maybe_taken('TABLE', 'user55')]},
	batch => q{SELECT username_maybe_taken_each('TABLE',
		'{user55, user56, user1, user57, user99, user58, user59}'::text[])},);

# With 100 names the root is the only leaf.
for my $count (100, 5000)
{
	for my $form (sort keys %LOOKUPS)
	{
		my $table = "${form}_$count";
		my $pages = "SELECT pg_relation_size('${table}_username_key') / 8192";

		$node->create_users($table, $count);
		$node->attach($table);
		my $before = $node->sql($pages);
		my $pause = UsernameBloom::PausePoint->arm($node, 'probe-pinned-page');
		my $lookup = $LOOKUPS{$form} =~ s/TABLE/$table/r;

		$session->query_until(qr/started/,
			"\\echo started\n$lookup AS answers \\gset\n");
		$pause->wait_for_arrival;

	   # These sort just before user55, and push it several leaves to the right.
		$node->sql(
			"INSERT INTO $table (username)
			 SELECT 'user5499x' || n FROM generate_series(1, 3000) n");
		cmp_ok(
			$node->sql($pages), '>',
			$before + 5,
			"$table: the leaf has been split many times");
		$pause->release;
		like($session->query_safe(q{SELECT :'answers'}),
			qr/^[{]t(?:,t)*[}]$/, "$table: every name is found");
	}
}

# Wide keys make a deep tree, so the pinned pages are internal ones.  VACUUM
# deletes those that lead only to the numbers from 101 to 1900.
for my $order ('ASC', 'DESC NULLS LAST')
{
	$node->sql(
		"CREATE TABLE deep (username text);
		 ALTER TABLE deep ALTER username SET STORAGE PLAIN;
		 INSERT INTO deep SELECT lpad(n::text, 1000, '0') FROM generate_series(1, 2000) n;
		 INSERT INTO deep SELECT NULL FROM generate_series(1, 1000);
		 CREATE UNIQUE INDEX deep_key ON deep (username $order);
		 DELETE FROM deep WHERE username::int BETWEEN 101 AND 1900");
	my $pause = UsernameBloom::PausePoint->arm($node, 'probe-pinned-page');

	$session->query_until(
		qr/started/, q{\echo started
		SELECT username_maybe_taken_each('deep_key', array_agg(lpad(n::text, 1000, '0'))) AS answers
		FROM unnest('{100, 101, 700, 1300, 1900, 1901}'::int[]) n \gset
		});
	$pause->wait_for_arrival;
	my (undef, undef, $report) =
	  $node->psql('postgres', 'VACUUM (VERBOSE, TRUNCATE off) deep');
	like($report, qr/[1-9]\d\d newly deleted/, "$order: pages are deleted");
	$pause->release;
	is($session->query_safe(q{SELECT :'answers'}),
		'{t,f,f,f,f,t}', "$order: the remaining names are found");
	$node->sql('DROP TABLE deep');
}

$session->quit;
done_testing();
