# The statements of a schema tool leave a filter usable and a unique key
# enforced, or else fail.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Unique qw(unique_users error_of is_enforced);

my $node = UsernameBloom::Node->launch('main');
my $REFUSED = qr/would drop unique constraint "users_key"/;
my $EXTENSIONS = qr/because extension username_bloom requires it/;

# The path is emptied as pg_dump does it: SET would store a pair of quotes.
my $MIGRA =
  "SELECT set_config('search_path', '', false); SET check_function_bodies = off;";
my $DUMP = "$MIGRA SET client_min_messages = warning;";
my $TRIGGER = 'unique_users_key_check';

$node->sql(unique_users());

my $definitions = $node->sql(
	"SELECT pg_get_triggerdef(oid) || ';' FROM pg_trigger
	 WHERE tgrelid = 'users'::regclass");
$node->sql(
	"SELECT username_bloom.drop_unique('users_key'), username_bloom.detach('users_key');
	 $definitions");
is( $node->sql(
		'SELECT DISTINCT tgenabled FROM pg_trigger WHERE NOT tgisinternal'),
	'A',
	'CREATE TRIGGER leaves both triggers ALWAYS, on every partition');
is($node->sql("SELECT username_bloom.wait_ready('users_key')"),
	't', 'the filter is built');
$node->sql(
	"SET session_replication_role = replica; INSERT INTO users VALUES (1, 'loaded')"
);
is( $node->sql(
		"SELECT username_bloom.might_contain('users_key', 'loaded'::text),
		username_bloom.might_contain('users_key', 'absent'::text)"),
	't|f',
	"and gets a loader's names");
is_enforced($node, 'the key is unique');

for my $case (
	[ "DROP TRIGGER IF EXISTS $TRIGGER ON users", $REFUSED ],
	[ "DROP TRIGGER $TRIGGER ON users CASCADE", $REFUSED ],
	[
		"DROP TRIGGER IF EXISTS $TRIGGER ON users_0",
		qr/on table users requires it/
	],
	[
		"ALTER TABLE users DROP CONSTRAINT $TRIGGER CASCADE",
		qr/on table users requires it/
	],
	[
		"CREATE OR REPLACE TRIGGER $TRIGGER AFTER DELETE ON users
		 FOR EACH ROW EXECUTE FUNCTION username_bloom.unique_key()",
		qr/is a constraint trigger/
	],
	[ 'DROP INDEX IF EXISTS users_key CASCADE', $REFUSED ],
	[
		'DROP FUNCTION IF EXISTS username_bloom.unique_key() CASCADE',
		$EXTENSIONS
	],
	[
		'DROP FUNCTION IF EXISTS username_bloom.check_unique CASCADE',
		$EXTENSIONS
	],
	[ 'DROP EVENT TRIGGER username_bloom_before_ddl', $EXTENSIONS ],
	[ 'DROP SCHEMA IF EXISTS username_bloom CASCADE', $EXTENSIONS ],
	[ 'DROP EXTENSION IF EXISTS username_bloom', $REFUSED ],
	[ 'DROP EXTENSION username_bloom CASCADE', $REFUSED ],
	[ "$MIGRA DROP TRIGGER IF EXISTS $TRIGGER ON public.users", $REFUSED ],
	[ "$DUMP DROP TRIGGER $TRIGGER ON public.users CASCADE", $REFUSED ],
	[ "$DUMP DROP INDEX public.users_key CASCADE", $REFUSED ])
{
	my ($statement, $error) = @{$case};

	like(error_of($node, $statement),
		$error, 'refused: ' . $statement =~ s/\s+/ /gr);
}
is( error_of(
		$node, "$DUMP BEGIN; DROP TRIGGER $TRIGGER ON public.users; ROLLBACK"),
	'',
	"only a dump's own statement may drop the trigger");
is_enforced($node, 'the key is still unique');

is(error_of($node, 'CREATE EXTENSION citext; DROP EXTENSION citext CASCADE'),
	'', 'another extension can be dropped');
is( error_of(
		$node,
		"SELECT username_bloom.drop_unique('users_key'); DROP EXTENSION username_bloom CASCADE"
	),
	'',
	'and so can this one, after drop_unique');

done_testing();
