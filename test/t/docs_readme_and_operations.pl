# The README's SQL runs as it stands, and the operations guide is up to date.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Manual qw(section code_blocks);
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');
my @readme = (dbname => 'readme');
$node->sql('CREATE DATABASE readme; CREATE ROLE metrics IN ROLE pg_monitor');

# A comment of values after a one-line SELECT is its output, row by row.
my $script = code_blocks(slurp_file('README.md'), 'sql');
my $value = qr/[\w{},]+/;
my @promised =
  map { split /, / } $script =~ /^SELECT .*; +-- ($value(?:, $value)*)$/mg;
my $rows = join '\n', map { quotemeta } @promised;
cmp_ok(scalar @promised, '>', 3, 'the README promises some results');
like($node->sql($script, @readme), qr/^$rows$/m, 'and its SQL gives them');
$node->answers_exactly('users', 'it leaves a working filter', @readme);

sub guide
{
	my ($heading) = @_;
	return section('docs/operations.md', $heading);
}

# The rows that start with a figure or with code, as "cell|cell"
sub table_rows
{
	my ($text) = @_;
	return map { s/ \| /|/gr } $text =~ /^\| ([\d`].*) \|$/mg;
}

is( join("\n", table_rows(guide('Sizing'))),
	$node->sql(code_blocks(guide('Sizing'), 'sql')),
	'the sizing table is what its query prints');

is( join("\n",
		sort map { join '=', /^`(.*?)`\|`(.*?)`/ }
		  table_rows(guide('Settings'))),
	$node->sql(
		q{SELECT name || '=' || current_setting(name) FROM pg_settings
		  WHERE name LIKE 'username_bloom.%' ORDER BY name COLLATE "C"}),
	'every setting is listed, with its default');

my $sources = join '', map { slurp_file($_) } glob 'src/*/*.c';
my @reasons = map { (split /\|/)[0] =~ /`(.*?)`/g }
  grep { !/^`reason`/ } table_rows(guide('Reasons'));
cmp_ok(scalar @reasons, '>', 20, 'the guide lists reasons');
is_deeply([ grep { index($sources, $_) < 0 } @reasons ],
	[], 'each in the words that the extension uses');

# The exporter cannot take a NULL, which a bypassed filter has many of.
$node->create_users('teams', 1, @readme);
$node->attach('teams', @readme);
$node->sql('ALTER TABLE teams DROP CONSTRAINT teams_username_key', @readme);
my (undef, @metrics) = split /^ {6}- name: /m,
  code_blocks(guide('Monitoring'), 'yaml');
is(scalar @metrics, 3, 'the exporter has three queries');
for my $metric (@metrics)
{
	my ($name, $query) = $metric =~ /\A(\w+).*query: \|\n(.*)/s;
	my $columns = join ', ', $metric =~ /(?:labels|values): \[(.*)\]/g;

	is( $node->sql(
			"SET ROLE metrics; SELECT bool_and(num_nulls($columns) = 0) FROM ($query) q",
			@readme),
		't',
		"$name: pg_monitor gets every label and value");
}

my ($missing) = map { /^username_bloom_expected.*query: \|\n(.*)/s } @metrics;
is($node->sql("SET ROLE metrics; $missing", @readme),
	'users|0', 'a filter that exists is not reported missing');
$node->sql(
	'DROP TABLE teams; DROP TRIGGER username_bloom_default_users_username_key ON users',
	@readme);
is($node->sql("SET ROLE metrics; $missing", @readme),
	'users|1', 'a dropped one is, also when the view is empty');

done_testing();
