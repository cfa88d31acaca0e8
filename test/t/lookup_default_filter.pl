# A lookup without a target never comes to ask another table unnoticed: not in
# a session that was open before, and not after a dump and restore.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');
$node->sql('CREATE ROLE app; CREATE ROLE tenant');

my $ASK = q{SELECT username_maybe_taken('ada')};
my $ANSWER_OR_HINT =
  q{CREATE FUNCTION pg_temp.answer() RETURNS text LANGUAGE plpgsql AS $$
	  DECLARE answer text;
	  BEGIN
		EXECUTE 'EXECUTE ask' INTO answer;
		RETURN left(answer, 1);
	  EXCEPTION WHEN object_not_in_prerequisite_state THEN
		GET STACKED DIAGNOSTICS answer = PG_EXCEPTION_HINT;
		RETURN answer;
	  END $$};
my $NEW_TABLE = q{CREATE TABLE %s (username text UNIQUE, email text UNIQUE);
	INSERT INTO %1$s VALUES ('ada');};

sub new_table
{
	my ($name) = @_;
	return sprintf $NEW_TABLE, $name;
}

sub dump_of
{
	my ($dbname, @options) = @_;
	my ($dump, $errors) =
	  run_command([ 'pg_dump', @options, $node->connstr($dbname) ]);

	die "pg_dump failed: $errors" if $errors;
	return $dump;
}

# The default's schema under another name, which sorts first in a dump
sub tenant_copy
{
	my ($dbname, $pattern) = @_;
	return dump_of($dbname, qw(-s -n site --no-owner)) =~ s/$pattern/a_site/gr;
}

# Each case starts with an empty default, site.users, and leaves "ada" in the
# table that the application means.  The lookup must then give "answer".
my $ERROR = qr/make_default/;
my @CASES = (
	{
		name => 'two renames',
		answer => qr/^t$/,
		sql => sub {
			new_table('site.users_new') . 'BEGIN;
			ALTER TABLE site.users RENAME TO users_old;
			ALTER TABLE site.users_new RENAME TO users; COMMIT;
			CREATE TABLE site.users_new (LIKE site.users)';
		},
		needs_hooks => 1
	},
	{
		name => 'a rename and a new table',
		answer => $ERROR,
		sql => sub {
			'ALTER TABLE site.users RENAME TO users_old;'
			  . new_table('site.users');
		}
	},
	{
		name => 'a new table, and then a new name for the schema',
		answer => $ERROR,
		sql => sub {
			'ALTER TABLE site.users RENAME TO users_old;'
			  . new_table('site.users')
			  . 'ALTER SCHEMA site RENAME TO app';
		},
		needs_hooks => 1
	},
	{
		name => 'a new table, and then a new name for it',
		answer => $ERROR,
		sql => sub {
			'ALTER TABLE site.users RENAME TO users_old;'
			  . new_table('site.users')
			  . 'ALTER TABLE site.users RENAME TO accounts';
		},
		needs_hooks => 1
	},
	{
		name => 'a name that an earlier transaction gave up',
		answer => $ERROR,
		sql => sub {
			'ALTER TABLE site.users RENAME TO members;'
			  . new_table('site.staff') . 'BEGIN;
			ALTER INDEX site.users_username_key RENAME TO members_key;
			ALTER TABLE site.staff RENAME TO users; COMMIT';
		}
	},
	{
		name => 'a former name with a prefix',
		answer => $ERROR,
		sql => sub {
			'ALTER TABLE site.users RENAME TO auth_people;
			ALTER TABLE site.auth_people RENAME TO people;'
			  . new_table('site.auth_people');
		},
		needs_hooks => 1
	},
	{
		name => 'a swap with a materialized view',
		answer => $ERROR,
		sql => sub {
			q{CREATE MATERIALIZED VIEW site.copy AS SELECT 'ada'::text AS username;
			CREATE UNIQUE INDEX ON site.copy (username); BEGIN;
			ALTER TABLE site.users RENAME TO users_old;
			ALTER MATERIALIZED VIEW site.copy RENAME TO users; COMMIT};
		}
	},
	{
		name => 'two columns, by three renames',
		answer => $ERROR,
		sql => sub {
			q{INSERT INTO site.users VALUES ('x', 'ada');
			ALTER TABLE site.users RENAME username TO spare;
			ALTER TABLE site.users RENAME email TO username;
			ALTER TABLE site.users RENAME spare TO email};
		},
		needs_hooks => 1
	},
	{
		name => "a tenant's copy, and a new filter on the original",
		answer => qr/^t$/,
		sql => sub {
			q{INSERT INTO site.users VALUES ('ada');}
			  . tenant_copy($_[0], qr/\bsite\b/)
			  . q{SELECT username_bloom.detach('site.users');
				  SELECT username_bloom.attach('site.users')};
		}
	},
	{
		name => 'the table as the default, when its only filter is on email',
		answer => qr/^t$/,
		sql => sub {
			q{INSERT INTO site.users VALUES ('ada');
			SELECT username_bloom.detach('site.users');
			SELECT username_bloom.attach('site.users_email_key');
			SELECT username_bloom.attach('site.users', make_default => true)};
		}
	},
	{
		name => 'SET SCHEMA',
		answer => $ERROR,
		sql => sub {
			'CREATE SCHEMA old; ALTER TABLE site.users SET SCHEMA old;'
			  . new_table('public.users')
			  . 'ALTER TABLE public.users SET SCHEMA site';
		}
	},
	{
		name => 'two schemas',
		answer => $ERROR,
		sql => sub {
			'CREATE SCHEMA new;' . new_table('new.users') . 'BEGIN;
			ALTER SCHEMA site RENAME TO old; ALTER SCHEMA new RENAME TO site; COMMIT';
		}
	},
	{
		name => "a tenant's copy",
		answer => $ERROR,
		sql => sub {
			q{INSERT INTO site.users VALUES ('ada');}
			  . tenant_copy($_[0], qr/\bsite\b/);
		}
	},
	{
		name => "a tenant's copy whose trigger still names the original",
		answer => qr/^t$/,
		sql => sub {
			q{INSERT INTO site.users VALUES ('ada');}
			  . tenant_copy($_[0], qr/\bsite\b(?!,)/)
			  . "\nALTER TABLE a_site.users OWNER TO app";
		}
	},
	{
		name => 'a copy that the tenant restores',
		answer => qr/^t$/,
		sql => sub {
			qq{INSERT INTO site.users VALUES ('ada');
			GRANT CREATE ON DATABASE $_[0] TO tenant; SET ROLE tenant;\n}
			  . tenant_copy($_[0], qr/\bsite\b/);
		},
		needs_hooks => 1
	});

sub answer_in
{
	my ($dbname) = @_;
	my (undef, $output, $error) = $node->psql($dbname, $ASK);

	return $output . $error;
}

my $databases = 0;

sub check_case
{
	my ($case, $occasion) = @_;
	my $dbname = 'case' . ++$databases;
	my $name = "$case->{name}, $occasion";

	$node->sql("CREATE DATABASE $dbname; CREATE DATABASE ${dbname}_restored");
	$node->sql(
		q{CREATE EXTENSION username_bloom; CREATE SCHEMA site;
		  CREATE TABLE site.tokens (token text UNIQUE);
		  CREATE TABLE site.users (username text UNIQUE, email text UNIQUE);
		  ALTER TABLE site.users OWNER TO app;
		  SELECT username_bloom.attach('site.tokens'), username_bloom.attach('site.users')},
		dbname => $dbname);
	my $open = $node->session(dbname => $dbname);
	$open->query_safe(
		"PREPARE ask AS $ASK; $ANSWER_OR_HINT; SELECT pg_temp.answer()");

	$node->sql($case->{sql}->($dbname), dbname => $dbname);
	like(answer_in($dbname), $case->{answer}, "$name: a new session");
	like($open->query_safe('SELECT pg_temp.answer()'),
		$case->{answer}, "$name: a session that was open");
	$open->quit;

	$node->sql(dump_of($dbname), dbname => "${dbname}_restored");
	like(answer_in("${dbname}_restored"),
		$case->{answer}, "$name: after a dump and restore");
	return;
}

check_case($_, 'preloaded') for @CASES;

# Following names makes no command wait that would not wait without a filter.
$node->sql(
	q{CREATE SCHEMA site; CREATE TABLE site.users (username text UNIQUE);
	  SELECT username_bloom.attach('site.users')});
my $builder = $node->session;
for (
	[ 'site.users', '', 'ALTER SCHEMA site RENAME TO app' ],
	[
		'app.users_old',
		'ALTER TABLE app.users RENAME TO users_old;',
		'CREATE TABLE app.users ()'
	])
{
	my ($table, $before, $command) = @{$_};

	$builder->query_safe("$before BEGIN; LOCK $table IN SHARE MODE");
	is(scalar $node->psql('postgres', "SET lock_timeout = '5s'; $command"),
		0, "$command does not wait for an index build");
	$builder->query_safe('COMMIT');
}
$builder->quit;
like(answer_in('postgres'), $ERROR, 'and lookups notice the new table');

$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->restart;
check_case($_, 'not preloaded') for grep { !$_->{needs_hooks} } @CASES;

done_testing();
