# The filter comes back by itself in a restored or copied database.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Sample qw(create_sample sample_has_arrived);

my $node = UsernameBloom::Node->launch('main');
my $dumps = PostgreSQL::Test::Utils::tempdir;

create_sample($node, 'original');

my %restorers = (
	plain => [qw(psql -X --set=ON_ERROR_STOP=1 --file)],
	custom => [qw(pg_restore --single-transaction)],
	directory => [qw(pg_restore --exit-on-error --jobs=4)]);
for my $format (sort keys %restorers)
{
	my ($program, @arguments) = @{ $restorers{$format} };
	my $dump = "$dumps/$format";
	my $offset = $node->log_end;

	$node->command_ok(
		[
			qw(pg_dump --no-sync), "--format=$format",
			"--file=$dump", 'original'
		],
		"$format: the dump succeeds");
	$node->sql("CREATE DATABASE $format");
	$node->command_ok([ $program, "--dbname=$format", @arguments, $dump ],
		"$format: the restore succeeds");
	sample_has_arrived($node, $format, $offset);
}

for my $strategy (qw(wal_log file_copy))
{
	my $offset = $node->log_end;

	$node->sql(
		"CREATE DATABASE $strategy TEMPLATE original STRATEGY $strategy");
	sample_has_arrived($node, $strategy, $offset);
}

my $offset = $node->log_end;
$node->command_ok(
	[
		qw(pg_restore --exit-on-error --clean --dbname=original),
		"$dumps/custom"
	],
	'a restore over the original succeeds');
sample_has_arrived($node, 'original', $offset);

done_testing();
