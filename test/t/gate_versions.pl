# With the gate on, one prepared statement works at version 1.0.0, after the
# update, and after DROP EXTENSION.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Gate qw(gate_agrees $GATE_ON);
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main', conf => 'autovacuum = off');
$node->sql(
	"DROP EXTENSION username_bloom;
	 CREATE EXTENSION username_bloom VERSION '1.0.0'");
$node->create_users('users', 1000);
$node->attach('users');

my $session = $node->session;
$session->query_safe(
	"$GATE_ON; SET plan_cache_mode = force_generic_plan;
	 PREPARE find (text[]) AS SELECT username FROM users WHERE username = ANY (\$1)"
);

sub check_statement
{
	my ($occasion, $is_gated) = @_;
	my $statement = "EXECUTE find('{user1,nobody}')";
	my $plan = $session->query_safe("EXPLAIN $statement");

	is($session->query_safe($statement), 'user1',
		"$occasion: it finds the row");
	is($plan =~ /gate\(/ ? 1 : 0,
		$is_gated, "$occasion: it is " . ($is_gated ? 'gated' : 'not gated'));
	return;
}

check_statement('at 1.0.0', 0);
gate_agrees($node, 'at 1.0.0 the filter is not asked', in_use => 0);

$node->sql('ALTER EXTENSION username_bloom UPDATE');
check_statement('after the update', 1);
gate_agrees($node, 'after the update the filter is asked');

$node->sql('DROP EXTENSION username_bloom CASCADE');
check_statement('without the extension', 0);
$session->quit;

done_testing();
