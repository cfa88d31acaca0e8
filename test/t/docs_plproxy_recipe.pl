# The PL/Proxy recipe of docs/scaling.md, as it is printed there.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Manual qw(titled_block);
use UsernameBloom::Node;

my $router = UsernameBloom::Node->new('router');
plan skip_all => 'PL/Proxy is not installed'
  unless -e $router->config_data('--sharedir') . '/extension/plproxy.control';

my @shards = map { UsernameBloom::Node->launch("shard$_") } 0, 1;
for my $shard (@shards)
{
	$shard->sql(titled_block('docs/scaling.md', 'On each shard'));
	$shard->wait_ready('users');
}

$router->init;
$router->start;
$router->sql(titled_block('docs/scaling.md', 'On the router') =~
	  s/host=shard(\d) dbname=app/$shards[$1]->connstr . ' dbname=postgres'/ger
);

sub on_shards
{
	my ($sql) = @_;
	return map { $_->sql($sql) } @shards;
}

sub lookups_during
{
	my ($sql) = @_;

	on_shards(q{SELECT username_bloom.reset_counters('users')});
	$router->sql($sql);
	return join ' ', on_shards('SELECT lookups FROM username_bloom.filters');
}

# How many of the names belong to each shard
sub homes
{
	my ($names) = @_;
	return $router->sql(
		"SELECT format('%s %s', count(*) - sum(shard), sum(shard))
		 FROM unnest($names) name, LATERAL (SELECT shard_hash(name) & 1) s(shard)");
}

my $taken = q{ARRAY(SELECT 'User' || i FROM generate_series(1, 500) i)};
my $asked = q{ARRAY(SELECT 'uSER' || i FROM generate_series(1, 1000) i)};

is($router->sql("SELECT count(sign_up(name)) FROM unnest($taken) name"),
	500, 'sign-ups succeed');
my @sizes = on_shards('SELECT count(*) FROM users');
is("@sizes", homes($taken), 'each goes to the shard of its name');
ok($sizes[0] > 200 && $sizes[1] > 200, 'which splits them evenly');
is( $router->sql(
		"SELECT count(sign_up(name)) FROM unnest(($asked)[:500]) name"),
	0,
	'a name is taken in any case');

my $expected = join "\n", sort map { "uSER$_" } 1 .. 500;
my %LOOKUPS = (
	single => "SELECT name FROM unnest($asked) name WHERE name_taken(name)",
	batch => "SELECT taken_names($asked)");

for my $form (sort keys %LOOKUPS)
{
	is(join("\n", sort split /\n/, $router->sql($LOOKUPS{$form})),
		$expected, "$form lookups find exactly the taken names");
	is(lookups_during($LOOKUPS{$form}), homes($asked), 'each asks one shard');
	is_deeply(
		[
			on_shards(
				'SELECT definitely_free > 200 FROM username_bloom.filters')
		],
		[qw(t t)],
		"and each shard's filter rules out the free ones");
}

is( $router->sql(
		q{SELECT name_taken(NULL) IS NULL, count(*) FROM taken_names('{}')}),
	't|0',
	'no name asks no shard');

done_testing();
