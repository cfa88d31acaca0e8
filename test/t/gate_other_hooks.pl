# The gate works beside pg_stat_statements and auto_explain, whichever is loaded
# first.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Gate qw(gate_agrees);
use UsernameBloom::Locator qw(create_by_id);
use UsernameBloom::Node;

my $OTHERS = 'pg_stat_statements, auto_explain';

my $node = UsernameBloom::Node->launch(
	'main',
	conf => 'pg_stat_statements.track_planning = on
		pg_stat_statements.save = off
		auto_explain.log_min_duration = 0
		auto_explain.log_analyze = on
		auto_explain.log_verbose = on');
$node->sql('CREATE EXTENSION pg_stat_statements');
$node->create_users('users', 1000);
$node->attach('users');
create_by_id($node, 'members', 16);
$node->attach('members_name');

for my $libraries ("username_bloom, $OTHERS", "$OTHERS, username_bloom")
{
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$libraries'");
	$node->restart;
	$node->wait_ready($_) for qw(users members);

	my $offset = $node->log_end;
	gate_agrees($node, "$libraries: the gate is in use");
	like(
		$node->log_since($offset),
		qr/Index Cond: .*username_bloom\.gate\(/,
		"$libraries: auto_explain shows it");
	is( $node->sql(
			"SELECT plans, calls FROM pg_stat_statements
			 WHERE query LIKE 'SELECT count(*) FROM users%'"),
		'2|2',
		"$libraries: gated or not, it is one statement");

	$offset = $node->log_end;
	is( $node->sql(
			join '',
			map {
				"SET username_bloom.gate_queries = $_;
				 SELECT id FROM members WHERE username = 'user7770';"
			} qw(off on)),
		"7770\n7770",
		"$libraries: a located scan finds its row");
	like(
		$node->log_since($offset),
		qr/Partitions: 16\s+Partitions Searched: [1-8]\n/,
		"$libraries: auto_explain shows that it searched few partitions");
	is( $node->sql(
			"SELECT plans, calls, rows FROM pg_stat_statements
			 WHERE query LIKE 'SELECT id FROM members%'"),
		'2|2|2',
		"$libraries: located or not, it is one statement");
}

like(
	$node->sql(
		q{SET username_bloom.gate_queries = on;
		  /* username_bloom lookup */ EXPLAIN SELECT FROM users WHERE username = 'ada' LIMIT 1}
	),
	qr/username_bloom\.gate/,
	"no comment makes a user's query pass for a lookup's own");

done_testing();
