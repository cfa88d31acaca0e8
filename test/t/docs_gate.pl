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
	  CREATE TABLE import AS SELECT 'user' || i AS username FROM generate_series(4901, 7900) i;
	  ANALYZE}, @app);

sub page
{
	my ($heading) = @_;
	return section('docs/gate.md', $heading);
}

# The page's plan, without what only PostgreSQL 18 and later show
sub plan_of
{
	my ($section) = @_;
	my $plan = $node->sql(code_blocks($section, 'sql'), @app) . "\n";

	return $plan =~ s/(rows=\d+)\.00/$1/gr =~ s/^ *Index Searches: .*\n//mgr;
}

# The page's free name is a false positive one time in a hundred.
$node->sql('SET ROLE app;' . code_blocks(page('Attach a filter'), 'sql'), @app);
$node->sql($_, @app)
  for q{SELECT username_bloom.attach('users', 0.000001)},
  q{SELECT username_bloom.wait_ready('users')};

my $why = page('Why a query is not gated');
is(plan_of($_), code_blocks($_, 'text'), 'the plan is the one that is shown')
  for page('See the gain'), $why;

my $sources = join '',
  map { slurp_file($_) } glob 'src/{planner,scan,filter}/*.c';
my @details = map { /`(.*?)`/g } $why =~ /^\| (?!`Not Used`)(`.*?) \|/mg;
cmp_ok(scalar @details, '>', 10, 'the page lists reasons');
is_deeply([ grep { index($sources, $_) < 0 } @details ],
	[], 'each in the words that the gate uses');

$node->sql(q{SELECT username_bloom.reset_counters('users')}, @app);
is_deeply(
	[ sort split /\n/, $node->sql(code_blocks(page('Imports'), 'sql'), @app) ],
	[ map { "user$_" } 5001 .. 7900 ],
	"an import's anti join finds the free names");
is($node->status('users', 'lookups', @app),
	3000, 'and asks the filter about each name');

done_testing();
