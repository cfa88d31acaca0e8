# No change to a table's partitions causes a false "free", and one that adds no
# names does not cost the filter.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Partitions qw(changes follows fresh_users is_exact
  launch_realms sql_of);

my ($node, $writer) = launch_realms();
my $reader = $node->session;

# What comes before a change, and what after
my @TRANSACTIONS = (
	[ 'without a transaction block', '', '' ],
	[ 'committed', 'BEGIN;', 'COMMIT' ],
	[ 'rolled back', 'BEGIN;', 'ROLLBACK' ],
	[
		'rolled back to a savepoint',
		'BEGIN; SAVEPOINT s;',
		'ROLLBACK TO s; COMMIT'
	],
	[
		'prepared from a savepoint and committed',
		'BEGIN; SAVEPOINT s;',
		q{RELEASE s; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'}
	],
	[
		'prepared and rolled back',
		'BEGIN;', q{PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'}
	]);

sub write_on_primary
{
	my ($sql) = @_;
	return $writer->query_safe($sql);
}

for my $layout ('by realm', 'by name')
{
	for my $change (changes())
	{
		my $realm = 13;

		fresh_users($layout eq 'by name');
		for (
			@TRANSACTIONS[
			0 .. ($change->{no_transaction} ? 0 : $#TRANSACTIONS)
			])
		{
			my ($how, $begin, $end) = @{$_};
			my $name = "$layout, $change->{name}, $how";
			my $make = sub {
				$writer->query_safe($begin . sql_of($change, $realm++));
				return if !$end;
				is_exact($writer, "$name: exact in its own transaction");
				$writer->query_safe($end);
			};

			follows($reader, $change, $name, $make, \&write_on_primary);
		}
	}
}
$_->quit for $writer, $reader;

done_testing();
