# docs/install.md, followed from a server with other libraries to no trace.
use strict;
use warnings;

use File::Find qw(find);
use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Manual qw(section code_blocks);
use UsernameBloom::Node;

my $others = 'pg_stat_statements, "$libdir/auto_explain"';
my $node = UsernameBloom::Node->new('main');
$node->init;
$node->append_conf('postgresql.conf', "shared_preload_libraries = '$others'");
$node->start;
$node->create_users('users', 1000);
$node->sql(
	'CREATE ROLE app; CREATE ROLE metrics; GRANT INSERT ON users TO app;
	 ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC');

sub follow
{
	my ($heading) = @_;
	return $node->sql(code_blocks(section('docs/install.md', $heading), 'sql'));
}

sub preloaded_after_restart
{
	$node->restart;
	return $node->sql('SHOW shared_preload_libraries');
}

sub dump_of_everything
{
	my ($dump) = run_command([ 'pg_dumpall', '--dbname', $node->connstr ]);
	return $dump;
}

sub files_named_for_us
{
	my ($folder) = @_;
	my @files;

	find(sub { push @files, $_ if -f && /username_bloom/ }, $folder);
	return @files;
}

for my $time (qw(first second))
{
	follow('Preload');
	is( preloaded_after_restart(),
		"$others, username_bloom",
		"the other libraries are kept the $time time");
}
like(follow('Attach a table'), qr/^ready\|$/m, 'the filter gets ready');

follow('Grant');
is( $node->sql(
		"SET ROLE app;
		 INSERT INTO users VALUES ('ada');
		 SELECT username_maybe_taken('ada'),
			username_maybe_taken_each('{user1,nobody}'::text[])"),
	't|{t,f}',
	'the application can sign up and look up');
is( $node->sql(
		'SET ROLE metrics;
		 SELECT lookups, filters FROM username_bloom.filters, username_bloom.pool'),
	'3|1',
	'the monitoring role sees that');

follow('Upgrade the extension');
$node->answers_exactly('users', 'an update leaves the filter in use');

my $members = "FROM pg_depend, pg_identify_object(classid, objid, 0)
	WHERE deptype = 'e' AND type <> 'type'
		AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'username_bloom')";
cmp_ok($node->sql("SELECT count(*) $members"),
	'>', 10, 'the extension has objects');
is( $node->sql(
		"SELECT identity $members
		 AND obj_description(objid, classid::regclass::name) IS NULL"),
	'',
	'and each has a comment');

$node->sql("ALTER SYSTEM SET username_bloom.max_memory = '1MB'");
$node->restart;
like(dump_of_everything(), qr/username_bloom/, 'a dump shows the extension');
follow('Remove');
is(preloaded_after_restart(), $others, 'removal keeps the other libraries');
unlike(dump_of_everything(), qr/username_(?:bloom|maybe)/,
	'no trace is left in a dump');
unlike(slurp_file($node->data_dir . '/postgresql.auto.conf'),
	qr/username_bloom/, 'nor in the settings');
is_deeply([ files_named_for_us($node->data_dir) ], [],
	'nor in the data folder');
is( $node->sql(
		"INSERT INTO users VALUES ('grace');
		 SELECT count(*), (SELECT count(*) FROM pg_trigger) FROM users"),
	'1002|0',
	'the table is intact, and has no trigger');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->sql('ALTER SYSTEM RESET ALL');
$node->restart;
follow('Preload');
is(preloaded_after_restart(), 'username_bloom', 'it can be the only library');
follow('Attach a table');
follow('Remove');
is(preloaded_after_restart(), '', 'and the server starts once that is gone');

my $root = PostgreSQL::Test::Utils::tempdir;
my @make = ('make', "PG_CONFIG=$ENV{PG_CONFIG}", "DESTDIR=$root");
system_or_bail(@make, 'install');
cmp_ok(scalar files_named_for_us($root), '>=', 3, 'make install adds files');
system_or_bail(@make, 'uninstall');
is_deeply([ files_named_for_us($root) ], [], 'make uninstall removes them');

done_testing();
