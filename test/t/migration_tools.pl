# What frameworks and migration tools do: a schema that is created beforehand,
# a data-only restore, a dump of one table, and the manual's table swap.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Manual qw(section code_blocks);
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');
my $folder = PostgreSQL::Test::Utils::tempdir;
my @app = (dbname => 'app');

$node->sql("CREATE DATABASE $_") for qw(app with_filter without_filter);
$node->sql('CREATE ROLE app');

sub shell_ok
{
	my ($script, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $node->command_ok([ 'sh', '-ec', "cd \"\$0\"\n$script", $folder ],
		$test_name);
}

sub guide
{
	my ($heading, $language) = @_;
	return code_blocks(section('docs/operations.md', $heading), $language);
}

for my $refusal (
	[ 'AUTHORIZATION app', '', 'its owner is not a superuser' ],
	[ 'CREATE TABLE kept ()', '', 'is not empty\nDETAIL: .*kept' ],
	[
		"; CREATE FUNCTION username_bloom.feed() RETURNS int RETURN 1",
		'', 'is not empty\nDETAIL: .*feed'
	],
	[ '', 'SCHEMA username_bloom', 'cannot be installed in schema' ])
{
	my ($schema, $clause, $message) = @{$refusal};
	my (undef, undef, $error) = $node->psql(
		'app',
		"BEGIN; CREATE SCHEMA username_bloom $schema;
		 CREATE EXTENSION username_bloom $clause");

	like($error, qr/ERROR: .*$message/, "a schema is refused: $message");
}

my $privileges = "SELECT nspacl, (SELECT count(*) FROM pg_default_acl),
		has_table_privilege('app', 'username_bloom.pool', 'SELECT')
	FROM pg_namespace WHERE nspname = 'username_bloom'";
$node->sql(
	'CREATE SCHEMA username_bloom;
	 GRANT ALL ON SCHEMA username_bloom TO app;
	 ALTER DEFAULT PRIVILEGES IN SCHEMA username_bloom GRANT ALL ON TABLES TO app;
	 CREATE EXTENSION username_bloom', @app);
is( $node->sql($privileges, @app),
	$node->sql($privileges),
	"a superuser's empty schema is accepted, without its grants");
my ($dump) = run_command([ 'pg_dump', $node->connstr('app') ]);
is( join(',', $dump =~ /^(CREATE \w+)/mg),
	'CREATE EXTENSION',
	'a dump has the extension, and not the schema');
is( $node->sql(
		"BEGIN; DROP EXTENSION username_bloom;
		 SELECT to_regnamespace('username_bloom') IS NULL; ROLLBACK", @app),
	't',
	'DROP EXTENSION drops the schema');

$node->create_users('users', 1000, @app);
$node->attach('users', @app);

shell_ok(guide('Dumping one table', 'sh'),
	"the manual's dump of one table restores");
$node->wait_ready('users', dbname => 'with_filter');
$node->answers_exactly('users', 'with its filter', dbname => 'with_filter');
is( $node->sql(
		"SELECT count(*), to_regnamespace('username_bloom') IS NULL,
			to_regclass('users_username_key') FROM users",
		dbname => 'without_filter'),
	'1000|t|users_username_key',
	'and without the extension');

# Nothing asks for the filter between the restore and its build.
$node->sql('TRUNCATE users', @app);
$node->wait_ready('users', @app);
my $offset = $node->log_end;
shell_ok(
	'pg_restore --exit-on-error --data-only --disable-triggers --dbname=app users.dump',
	'a restore with triggers disabled succeeds');
$node->wait_for_build('users', $offset, @app);
$node->sql(
	"SET session_replication_role = replica; INSERT INTO users VALUES ('loaded')",
	@app);
$node->answers_exactly('users', 'the filter comes back by itself', @app);

# One lookup waits behind the swap.
my ($swap, $commit) = split /^(?=COMMIT;)/m, guide('Swapping a table', 'sql');
my ($migrator, $reader) = map { $node->session(@app) } 1 .. 2;
$node->sql(
	"CREATE TABLE users_new (LIKE users INCLUDING ALL);
	 INSERT INTO users_new TABLE users UNION ALL VALUES ('newcomer')", @app);
is($reader->query_safe("SELECT username_maybe_taken('newcomer')"),
	'f', 'before the swap, the default is the old table');
$migrator->query_safe($swap);
$reader->query_until(qr/asking/,
	"\\echo asking\nSELECT username_maybe_taken('newcomer') AS taken \\gset\n");
$node->wait_until(
	"SELECT count(*) = 1 FROM pg_stat_activity
	 WHERE wait_event = 'relation' AND backend_type = 'client backend'");
$migrator->query_safe($commit);
is($reader->query_safe("SELECT :'taken'"),
	't', 'a lookup that waited behind the swap asks the new table');
$_->quit for $migrator, $reader;

is( $node->sql(
		'SELECT table_name, index_name, is_default, state, reason, builds
		 FROM username_bloom.filters', @app),
	'users|users_username_key|t|ready||1',
	'the swap gives no warning, and leaves one filter, without another build');
$node->answers_exactly('users', 'which is exact', @app);

done_testing();
