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

# The filters of a table and of its partition, whose indexes have one name
$node->sql("CREATE DATABASE $_") for qw(same_names restored);
$node->sql(
	"CREATE EXTENSION username_bloom;
	 CREATE SCHEMA a;
	 CREATE SCHEMA b;
	 CREATE TABLE users (username text UNIQUE);
	 CREATE TABLE a.m (username text UNIQUE) PARTITION BY LIST (username);
	 CREATE TABLE b.m PARTITION OF a.m DEFAULT;
	 SELECT username_bloom.attach(t) FROM unnest('{users,b.m,a.m}'::regclass[]) t",
	dbname => 'same_names');
$node->command_ok(
	[ qw(pg_dump --no-sync --format=custom), "--file=$dumps/m", 'same_names' ],
	'same_names: the dump succeeds');
$node->command_ok(
	[ qw(pg_restore --exit-on-error --dbname=restored), "$dumps/m" ],
	'same_names: the restore succeeds');
$node->wait_ready($_, dbname => 'restored') for qw(a.m b.m);
$node->sql("INSERT INTO a.m VALUES ('newcomer')", dbname => 'restored');
$node->answers_exactly($_, "same_names: $_ is exact", dbname => 'restored')
  for qw(a.m b.m);

done_testing();
