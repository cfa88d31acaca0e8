# The SQL of docs/gate.md does what the page says.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Manual qw(section code_blocks);
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main', conf => 'log_statement = none');
my @app = (dbname => 'app');

$node->sql('CREATE ROLE app LOGIN; CREATE DATABASE app OWNER app');
$node->sql(
	q{CREATE EXTENSION username_bloom;
	  SET ROLE app;
	  CREATE TABLE users (id serial, username text UNIQUE);
	  INSERT INTO users (username) SELECT 'user' || i FROM generate_series(1, 5000) i;
	  CREATE TABLE import AS SELECT 'user' || i AS username FROM generate_series(4001, 7000) i;
	  ANALYZE}, @app);

sub page
{
	my ($heading) = @_;
	return section('docs/gate.md', $heading);
}

$node->sql('SET ROLE app;' . code_blocks(page('Turn it on'), 'sql'), @app);
is( $node->sql(code_blocks(page('See it'), 'sql'), @app) . "\n",
	code_blocks(page('See it'), 'text'),
	'a new connection has the plan that is shown');

my $why = page('Why a query is not gated');
my (undef, undef, $messages) = $node->psql('app', code_blocks($why, 'sql'));
is( ($messages =~ s/^psql:\S+ //mgr) . "\n",
	code_blocks($why, 'text'),
	'the debug message is the one that is shown');

my $sources = join '', map { slurp_file($_) } glob 'src/{planner,filter}/*.c';
my @details = map { /`(.*?)`/g } $why =~ /^\| (?!`DETAIL`)(`.*?) \|/mg;
cmp_ok(scalar @details, '>', 15, 'the page lists reasons');
is_deeply([ grep { index($sources, $_) < 0 } @details ],
	[], 'each in the words that the gate uses');

# The sorted names that an import's query returns, and how many it asked about
sub run_import
{
	my ($sql) = @_;

	$node->sql(q{SELECT username_bloom.reset_counters('users')}, @app);
	my @names = sort split /\n/, $node->sql($sql, @app);
	return [ "@names", $node->status('users', 'lookups', @app) ];
}

my @ways = page('Imports') =~ /^```sql\n(.*?)^```$/msg;
my ($names, $lookups) = @{ run_import($ways[0] =~ s/ OFFSET 0//r) };
is( $names,
	join(' ', map { "user$_" } 5001 .. 7000),
	"an import's anti join finds the free names");
is($lookups, 0, 'without the filter, if the planner has its choice');
is_deeply(
	run_import($ways[$_]),
	[ $names, 3000 ],
	"way $_ finds the same, and asks the filter about each name") for 0 .. 2;

done_testing();
