# Indexes and tables are swapped online while sign-ups go on.  No sign-up fails,
# each is found at once, and the filter returns by itself.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Pgbench;

my $node = UsernameBloom::Node->launch('main', conf => 'log_statement = none');
$node->sql(
	q{CREATE TABLE users (username text, id bigserial PRIMARY KEY);
	  CREATE UNIQUE INDEX names ON users (username)});
$node->add_users('users', 1, 3000);
$node->attach('users');

my $SIGN_UP = <<'SQL';
SELECT gen_random_uuid() AS name \gset
SELECT 1 / (NOT username_maybe_taken(:name))::int;
INSERT INTO users VALUES (:name);
SELECT 1 / username_maybe_taken('users', :name::text)::int;
SELECT 1 / (username_maybe_taken_each(ARRAY[:name, 'user1', '?']) = '{t,t,f}')::int;
SQL

sub await_sign_ups
{
	my $count = $node->sql('SELECT count(*) FROM users');

	$node->wait_until("SELECT count(*) > $count FROM users");
	return;
}

sub survives_under_load
{
	my ($event, $migrate) = @_;
	my $pgbench = UsernameBloom::Pgbench->start($node, $SIGN_UP,
		qw(--client=3 --rate=500 --time=3600 --protocol=prepared));

	await_sign_ups();
	$migrate->();
	$node->wait_ready('users');
	await_sign_ups();

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($pgbench->stop, '', "$event: no sign-up fails or is missed");
	$node->answers_exactly('users', "$event: the filter is back");
	return;
}

my $CREATE = 'CREATE UNIQUE INDEX CONCURRENTLY';
my %SWAPS = (
	'REINDEX CONCURRENTLY' => 'REINDEX INDEX CONCURRENTLY names;',
	'create, drop, rename' => "$CREATE newer ON users (username);
		DROP INDEX CONCURRENTLY names; ALTER INDEX newer RENAME TO names;",
	'rename, create, drop' => "ALTER INDEX names RENAME TO older;
		$CREATE names ON users (username); DROP INDEX CONCURRENTLY older;",
	'create, then drop and rename at once' =>
	  "$CREATE newer ON users (username);
		BEGIN; DROP INDEX names; ALTER INDEX newer RENAME TO names; COMMIT;",);

for my $event (sort keys %SWAPS)
{
	survives_under_load($event, sub { $node->sql($SWAPS{$event} x 5) });
}

SKIP:
{
	skip 'pg_repack is not installed', 1
	  unless $node->sql(
		q{SELECT 1 FROM pg_available_extensions WHERE name = 'pg_repack'});

	$node->sql('CREATE EXTENSION pg_repack');
	for my $option (qw(--no-order --only-indexes))
	{
		my $file = q{SELECT pg_relation_filenode('names')};
		my $old_file = $node->sql($file);
		my @command = (
			qw(pg_repack --no-kill-backend --table=users),
			$option, '--port=' . $node->port, 'postgres');

		survives_under_load("pg_repack $option",
			sub { command_ok(\@command, "pg_repack $option succeeds") });
		isnt($node->sql($file), $old_file, 'and it did replace the index');
	}
}

done_testing();
