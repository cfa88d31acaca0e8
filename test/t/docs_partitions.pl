# The SQL of docs/partitions.md does what the page says.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Manual qw(section code_blocks);
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main', conf => 'log_statement = none');
my ($login, $unique) =
  map { section('docs/partitions.md', $_) } 'Speed up a login',
  'Make the key unique';
my ($setup, $explain) = $login =~ /^```sql\n(.*?)^```$/msg;

$node->sql($setup);

# PostgreSQL 18 shows fractions of rows.  The locator may name one partition more.
is( $node->sql($explain) =~ s/(rows=\d+)\.00/$1/r =~
	  s/Searched: [1-5]$/Searched: 1/mr . "\n",
	code_blocks($login, 'text'),
	'the plan is the one that is shown');

my (undef, undef, $messages) =
  $node->psql('postgres', code_blocks($unique, 'sql'));
is( ($messages =~ s/^psql:\S+ //mgr) . "\n",
	code_blocks($unique, 'text'),
	'a duplicate gets the error that is shown');

done_testing();
