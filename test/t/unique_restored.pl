# A unique key survives a dump and restore, and a restore brings in no duplicate.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Manual qw(section code_blocks);
use UsernameBloom::Node;
use UsernameBloom::Unique qw(unique_users error_of is_enforced);

my $node = UsernameBloom::Node->launch('main');
my $dumps = PostgreSQL::Test::Utils::tempdir;
my $ROWS = 'SELECT count(*), count(DISTINCT username) FROM users';
my $DUPLICATED = qr/Key \(username\)=\(user49\) is duplicated/;
my @in = (dbname => 'copy');

$node->sql(unique_users());
local $ENV{PGPORT} = $node->port;
system_or_bail(qw(pg_dump --no-sync), "--file=$dumps/plain", 'postgres');
system_or_bail(qw(pg_dump --no-sync --format=custom),
	"--file=$dumps/custom", 'postgres');

# Two tests: a program restores all rows, and the key is unique afterwards.
sub restores
{
	my ($name, @command) = @_;
	my (undef, $errors) = run_command([ @command, '--dbname=copy' ]);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($errors . $node->sql($ROWS, @in), '39|39', "$name: the rows arrive");
	is_enforced($node, "$name: the key is unique", @in);
	return;
}

sub empty_copy
{
	$node->sql('DROP TABLE users; DROP EXTENSION username_bloom', @in);
	return;
}

$node->sql('CREATE DATABASE copy TEMPLATE postgres', dbname => 'template1');
is_enforced($node, 'a copy of a template: the key is unique', @in);

empty_copy();
restores('plain', qw(psql -X --set=ON_ERROR_STOP=1), "--file=$dumps/plain");
empty_copy();
restores('parallel', qw(pg_restore --jobs=4), "$dumps/custom");

my ($without_extension) =
  code_blocks(section('docs/operations.md', 'Dumping one table'), 'sh') =~
  /^(pg_restore --list.*)/ms;
$node->sql('CREATE DATABASE without_filter');
system_or_bail('sh', '-ec',
	"cd $dumps; cp custom users.dump\n$without_extension");
is( $node->sql(
		"$ROWS; SELECT count(*) FROM pg_trigger",
		dbname => 'without_filter'),
	"39|39\n0",
	"the manual's restore without the extension leaves the key out");

# A parallel restore is free to make the triggers before it loads any row.
my @entries = split /^/m,
  (run_command([ qw(pg_restore --list), "$dumps/custom" ]))[0];
my $EARLY = qr/ INDEX public users_key | TRIGGER public users /;
append_to_file("$dumps/early", join '', grep { /$EARLY/ } @entries);
append_to_file("$dumps/late", join '', grep { !/$EARLY/ } @entries);
my @LATE = (
	qw(pg_restore --section=data --section=post-data),
	"--use-list=$dumps/late",
	"$dumps/custom");

sub restore_triggers_early
{
	my ($sql) = @_;

	empty_copy();
	system_or_bail(qw(pg_restore --dbname=copy --section=pre-data),
		"$dumps/custom");
	$node->sql($sql, @in) if $sql;
	system_or_bail(qw(pg_restore --dbname=copy),
		"--use-list=$dumps/early", "$dumps/custom");
	return;
}

restore_triggers_early("INSERT INTO users VALUES (1, 'user49')");
like(
	error_of($node, "INSERT INTO users VALUES (2, 'ada')", @in),
	qr/cannot check unique constraint/,
	'triggers first: only the restore may write meanwhile');
command_fails_like([ @LATE, '--dbname=copy' ],
	$DUPLICATED, 'triggers first: a duplicate is found in the end');
is($node->sql("SELECT username_bloom.is_unique('users_key')", @in),
	'f', 'and the key is not shown as unique');
restore_triggers_early();
restores('triggers first', @LATE);

# PostgreSQL's --clean fails on a partition's share of a primary key.
$node->sql('ALTER TABLE users DROP CONSTRAINT users_pkey', dbname => $_)
  for qw(postgres copy);
system_or_bail(qw(pg_dump --no-sync --format=custom),
	"--file=$dumps/custom", 'postgres');
restores('--clean', qw(pg_restore --clean), "$dumps/custom");
restores(
	'--clean in one transaction',
	qw(pg_restore --clean -1),
	"$dumps/custom");

my @DATA = (qw(pg_restore --data-only --disable-triggers), "$dumps/custom");
$node->sql('TRUNCATE users', @in);
restores('data without triggers', @DATA);

$node->sql("TRUNCATE users; INSERT INTO users VALUES (1, 'user49')", @in);
command_fails_like([ @DATA, '-1', '--dbname=copy' ],
	$DUPLICATED, 'data with a duplicate, in one transaction: refused');
is($node->sql($ROWS, @in), '1|1', 'and nothing is loaded');

command_fails_like([ @DATA, '--dbname=copy' ],
	$DUPLICATED, 'data with a duplicate: the trigger cannot be enabled');
is($node->status('users', 'is_unique', @in),
	'f', 'and the key is not shown as unique');
$node->sql(
	"DELETE FROM users WHERE id = 1; SELECT username_bloom.add_unique('users')",
	@in);
is_enforced($node, 'add_unique mends that, once the duplicate is gone', @in);

SKIP:
{
	skip 'pg_repack is not installed', 1
	  unless $node->sql(
		q{SELECT 1 FROM pg_available_extensions WHERE name = 'pg_repack'});

	$node->sql(
		'CREATE EXTENSION pg_repack; ALTER TABLE users ADD PRIMARY KEY (id)');
	for my $option (qw(--no-order --only-indexes))
	{
		my $file = q{SELECT pg_relation_filenode('users_0_username_idx')};
		my $old_file = $node->sql($file);

		system_or_bail(qw(pg_repack --no-kill-backend --table=users_0),
			$option, 'postgres');
		isnt($node->sql($file), $old_file, "pg_repack $option: a new index");
		is_enforced($node, "pg_repack $option: the key is unique");
	}
}

done_testing();
