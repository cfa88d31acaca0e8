# The Citus recipe of docs/scaling.md, as it is printed there: a query at the
# coordinator is gated on its shard, and a shard move leaves the filter behind.
use strict;
use warnings;

use List::Util qw(sum0);
use Test::More;
use UsernameBloom::Citus qw(launch_citus);
use UsernameBloom::Manual qw(titled_block);

my ($coordinator, @workers) = launch_citus();

sub follow
{
	my ($title) = @_;
	return $coordinator->sql(titled_block('docs/scaling.md', $title));
}

sub attach_shards
{
	follow('Attach the shards');
	$coordinator->sql(
		q{SELECT run_command_on_placements('users', $$SELECT username_bloom.wait_ready(%L)$$)}
	);
	return;
}

# An expression on the filters view, summed over both workers
sub total
{
	my ($expression) = @_;
	return sum0 map { split /\n/ }
	  map { $_->sql("SELECT $expression FROM username_bloom.filters") }
	  @workers;
}

# Asks for each name by a prepared statement.  Returns the ones that were found,
# and by how much definitely_free rose.
sub ask
{
	my ($node, @names) = @_;
	my $before = total('definitely_free');
	my $found = $node->sql(
		join ';',
		'PREPARE find(text) AS SELECT username FROM users WHERE username = $1',
		map { "EXECUTE find('$_')" } @names);

	return [ [ split /\n/, $found ], total('definitely_free') - $before ];
}

sub shard_of
{
	my ($name) = @_;
	return "get_shard_id_for_distribution_column('users', $name)";
}

my @taken = map { "user$_" } 1 .. 20;
my @free = map { "free$_" } 1 .. 40;

follow('Distribute the table');
$coordinator->add_users('users', 1, 8000);
$coordinator->sql('ANALYZE users');
is(scalar(() = follow('Shards without a ready filter') =~ /^\d+$/mg),
	4, 'at first no shard has a filter');
attach_shards();
is(follow('Shards without a ready filter'), '', 'then each has one');

like(
	$coordinator->sql(q{EXPLAIN SELECT FROM users WHERE username = 'ada'}),
	qr/Index Cond: .*username_bloom\.gate\(/,
	"EXPLAIN on the coordinator shows the shard's gate");
is_deeply(
	ask($_, @taken, @free),
	[ \@taken, scalar @free ],
	"queries on ${\ $_->name} find the taken names, and filters answer the rest"
) for $coordinator, $workers[0];
is_deeply(
	ask($coordinator, 'ada'),
	[ [], 1 ],
	'a name is free before its sign-up');
$coordinator->sql(q{INSERT INTO users VALUES ('ada')});
is_deeply(ask($coordinator, 'ada'), [ ['ada'], 0 ], 'and taken after it');

# The list is short, so that the planner chooses the index of a small shard.
my $list = q{'user1', 'free1', 'user2', 'free2', 'free3'};
my $shard_count = $coordinator->sql(
	"SELECT count(DISTINCT ${\ shard_of('name')}) FROM unnest(ARRAY[$list]) name"
);
my $before = total('definitely_free');
is( $coordinator->sql(
		"SELECT username FROM users WHERE username IN ($list) ORDER BY 1"),
	"user1\nuser2",
	'an IN list finds the taken names');
is( total('definitely_free') - $before,
	5 * $shard_count - 2,
	'and each of its shards rules out every name that it lacks');

for my $mode (qw(block_writes force_logical))
{
	my $shard = $coordinator->sql('SELECT ' . shard_of("'$mode'"));
	my $free_elsewhere = $coordinator->sql(
		"SELECT count(*) FROM unnest('{${\ join ',', @free}}'::text[]) name
		 WHERE ${\ shard_of('name')} <> $shard");

	$coordinator->sql(
		"SELECT citus_move_shard_placement($shard, source.nodeid, target.nodeid, '$mode')
		 FROM pg_dist_placement JOIN pg_dist_node source USING (groupid), pg_dist_node target
		 WHERE shardid = $shard AND target.groupid NOT IN (0, source.groupid);
		 INSERT INTO users VALUES ('$mode')");
	is(follow('Shards without a ready filter'),
		$shard, "$mode: the moved shard has no filter");
	is_deeply(
		ask($coordinator, $mode, @taken, @free),
		[ [ $mode, @taken ], $free_elsewhere ],
		"$mode: its index answers");

	$coordinator->sql('CALL citus_cleanup_orphaned_resources()');
	$_->wait_until(
		'SELECT filters = (SELECT count(*) FROM username_bloom.filters) FROM username_bloom.pool'
	) for @workers;
	is(total(1), 3, "$mode: the old filter goes with the old shard");

	attach_shards();
	is_deeply(
		ask($coordinator, $mode, @taken, @free),
		[ [ $mode, @taken ], scalar @free ],
		"$mode: attached again, it has the name that was added meanwhile");
	is(total('builds'), 4, "$mode: no other filter was built again");
}

done_testing();
