# A lookup pins a leaf before it reads it.  If the leaf is split meanwhile, the
# lookup still finds every name.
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

$session->quit;
done_testing();
